//! `WWW-Authenticate` headers.

use kitbag_core::Challenge;
use proptest::prelude::*;

use crate::seeded;

#[test]
fn the_bearer_challenge_is_found_among_others_and_takes_none_of_their_values() {
    let header = r#"Negotiate abc==, Basic realm="Bearer, \"x\"", bearer ERROR = insufficient_scope,
        scope="a  b", resource_metadata="https://a.example/m?x=1,2", DPoP scope="c""#;
    let challenge = Challenge::parse(&header.replace('\n', "")).unwrap();
    assert!(challenge.wants_more_scope());
    assert_eq!(challenge.scopes, ["a", "b"]);
    assert_eq!(challenge.resource_metadata.unwrap(), "https://a.example/m?x=1,2");
    assert_eq!(Challenge::parse("Bearer"), Some(Challenge::default()));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_header_without_the_scheme_has_no_challenge(header in "[ \t,=\"\\\\aé\u{a0}]{0,16}") {
        prop_assert_eq!(Challenge::parse(&header), None);
        let with_scheme = format!("Bearer a=b,{header}");
        prop_assert!(Challenge::parse(&with_scheme).is_some());
    }
}
