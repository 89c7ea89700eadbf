//! URLs, good and bad, and a server that never answers.

use std::net::TcpListener;

use kitbag_core::{ErrorCode, OwnerId};
use kitbag_ports::CatalogStore;
use kitbag_postgres::{PostgresStore, PostgresUrl};

#[test]
fn a_url_is_shown_without_its_password() {
    for (text, shown) in [
        (" postgresql://ann:s3cret@127.0.0.1/tools\n", "postgres://ann@127.0.0.1:5432/tools"),
        ("postgres://ann:s3?cret@[::1]:7/tools?sslmode=require", "postgres://ann@[::1]:7/tools"),
        ("postgres:///tools?host=localhost&password=s3cret&pool_size=2", "postgres://localhost:5432/tools"),
    ] {
        let url: PostgresUrl = text.parse().unwrap();
        assert_eq!([url.to_string(), format!("{url:?}")], [shown, shown]);
    }
}

#[test]
fn a_bad_url_is_refused_with_its_cause_and_without_its_password() {
    for (text, cause) in [
        ("mysql://ann:s3cret@localhost/a", "does not start with"),
        ("postgres://ann:p@s3cret@localhost/a", "more than one `@`"),
        ("postgres://ann:s3cret/a", "port"),
        ("postgres://ann:s3cret@/a", "no host"),
        ("postgres://ann:s3cret@localhost/a?sslmode=yes", "unknown sslmode"),
        ("postgres://ann:s3cret@localhost/a?sslmode=verify-ca", "no authority"),
        ("postgres://ann:s3cret@localhost/a?sslmode=require&sslrootcert=system", "weak sslmode"),
        ("postgres://ann:s3cret@localhost/a?pool_size=0", "pool_size"),
        ("postgres://ann:s3cret@localhost/a?colour=red", "colour"),
    ] {
        let error = text.parse::<PostgresUrl>().unwrap_err();
        assert!(error.message().contains(cause) && error.hint().is_some(), "{text}: {error}");
        assert!(!format!("{error:?}").contains("s3cret"), "{error}");
    }
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann@{}/a?connect_timeout=1", silent.local_addr().unwrap());
    let error = PostgresStore::new(url.parse().unwrap()).unwrap().head(&OwnerId::local()).await.unwrap_err();
    assert_eq!(error.code(), ErrorCode::Store);
    assert!(error.message().contains("unavailable"), "{error}");
}
