//! `find`, and `add` of an entry, on a mock of version 0.1 of the registry's API.

use std::sync::{Arc, Mutex};

use kitbag_testkit::http::{HttpServer, Reply};
use serde_json::{Value, json};

use crate::support::{User, service::mcp_reply, strings};

type Entries = Arc<Mutex<Vec<(Value, &'static str)>>>;

fn entry(name: &str, version: &str, mut rest: Value) -> Value {
    (rest["name"], rest["version"]) = (name.into(), version.into());
    rest.as_object_mut().unwrap().entry("description").or_insert("A server".into());
    rest
}

fn package(kind: &str, identifier: &str, mut rest: Value) -> Value {
    (rest["registryType"], rest["identifier"], rest["transport"]) =
        (kind.into(), identifier.into(), json!({ "type": "stdio" }));
    json!({ "packages": [rest] })
}

/// As the API's document has it: names and versions are percent-encoded, a search matches only names, and deleted versions are
/// hidden unless asked for. A page has two entries, and the last version of an entry is its latest.
fn registry(entries: &Entries) -> (HttpServer, User) {
    let entries = Arc::clone(entries);
    let server = HttpServer::start(move |request| {
        let entries = entries.lock().unwrap();
        let shown = |(server, status): &(Value, &str)| {
            let official = json!({ "status": status, "statusMessage": (*status != "active").then_some("it leaks keys") });
            json!({ "server": server, "_meta": { "io.modelcontextprotocol.registry/official": official } })
        };
        let shows_deleted = request.target.contains("include_deleted=true");
        let entries: Vec<_> =
            entries.iter().filter(|(_, status)| shows_deleted || *status != "deleted").cloned().collect();
        if let Some((name, version)) =
            request.path().strip_prefix("/v0.1/servers/").and_then(|rest| rest.split_once("/versions/"))
        {
            let is_it = |(it, _): &&(Value, &str)| {
                it["name"].as_str().unwrap().replace('/', "%2F") == name
                    && (version == "latest" || it["version"].as_str().unwrap().replace('+', "%2B") == version)
            };
            return entries.iter().rfind(is_it).map_or_else(
                || Reply::json(404, json!({ "error": "Server not found" })),
                |it| Reply::json(200, shown(it)),
            );
        }
        let parameter = |name: &str| {
            request.target.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        assert_eq!((request.path(), parameter("version")), ("/v0.1/servers", Some("latest")));
        let fitting: Vec<_> = entries
            .iter()
            .filter(|(it, _)| {
                it["name"].as_str().unwrap().to_lowercase().contains(parameter("search").unwrap())
            })
            .collect();
        let from = parameter("cursor").map_or(0, |at| at.parse().unwrap());
        let page: Vec<_> = fitting.iter().skip(from).take(2).map(|it| shown(it)).collect();
        let next = (from + 2 < fitting.len()).then(|| (from + 2).to_string());
        Reply::json(200, json!({ "servers": page, "metadata": { "count": page.len(), "nextCursor": next } }))
    });
    let user = User::new().with_env("KITBAG_REGISTRY_URL", Some(&server.url("/")));
    (server, user)
}

#[test]
fn find_reads_every_page_and_leaves_out_what_is_withdrawn_or_unreadable() {
    let of = |name, description: &str, status| {
        (entry(name, "1.0.0", json!({ "description": description })), status)
    };
    let entries = Entries::new(Mutex::new(vec![
        of("com.example/old-weather", "Rain", "deprecated"),
        of("com.example/weather-gone", "Rain", "deleted"),
        (json!({ "name": "com.example/weather-broken" }), "active"),
        of("com.weather/maps", "Rain on maps", "active"),
        of("com.example/Weather", "Rain and sun", "active"),
        of("com.example/weather-sun", "Sun", "active"),
    ]));
    let (_server, user) = registry(&entries);
    assert_eq!(
        strings(&user.json(&["find", "rain", "WEATHER"])["servers"], "name"),
        ["com.example/Weather", "com.weather/maps", "com.example/old-weather"]
    );
    let ran = user.run(&["find", "weather", "--limit", "1"]);
    assert!(ran.stderr.contains("1 of 4") && ran.stdout.contains("Rain and sun"), "{ran:?}");
    assert!(user.run(&["find", "tides"]).stderr.contains("No server fits"));
    user.run(&["add", "com.example/weather-gone", "--yes"])
        .fails(3, "withdrawn `com.example/weather-gone` 1.0.0: it leaks keys");
    user.run(&["add", "com.example/tides"]).fails(3, "kitbag find");
    user.run(&["add", "com.weather/maps"]).fails(2, "cannot start");
}

#[test]
fn a_registry_that_fails_or_is_none_is_named() {
    for (status, body, words) in [
        (503, "down", "503"),
        (200, "<html>", "does not answer as an MCP registry"),
        (200, "{}", "does not answer"),
    ] {
        let server = HttpServer::start(move |_| Reply::body(status, "text/html", body));
        User::new()
            .with_env("KITBAG_REGISTRY_URL", Some(&server.url("")))
            .run(&["find", "x"])
            .fails(1, words);
    }
    User::new()
        .with_env("KITBAG_REGISTRY_URL", Some("http://registry.invalid"))
        .run(&["find", "x"])
        .fails(2, "HTTPS");
}

#[test]
fn a_remote_entry_gets_its_inputs_and_its_secret_and_refresh_tells_of_a_newer_version() {
    let service = HttpServer::start(mcp_reply);
    let headers = json!([
        { "name": "Authorization", "value": "Bearer {token}", "variables": { "token": { "isSecret": true, "isRequired": true } } },
        { "name": "X-Region", "default": "eu", "choices": ["eu", "us"] },
    ]);
    let remote = json!({ "type": "streamable-http", "url": service.url("/{team}/mcp?apiKey={key}&v=2"), "variables": { "team": {}, "key": { "isSecret": true, "isRequired": true } }, "headers": headers });
    let version = |version| (entry("com.acme/mcp", version, json!({ "remotes": [remote] })), "active");
    let entries = Entries::new(Mutex::new(vec![version("1.0.0+7")]));
    let (_server, user) = registry(&entries);

    user.run(&["add", "com.acme/mcp"]).fails(2, "--input team=VALUE");
    let add = |more: &[&str]| {
        user.feed(
            &[&["add", "com.acme/mcp", "--input", "team=blue"], more].concat(),
            "Bearer made-up-5f3a\nquery-5f3a\n",
        )
    };
    add(&["--input", "X-Region=mars"]).fails(2, "choose among eu, us");
    add(&["--input", "Authorization=x"]).fails(2, "is a secret");
    assert!(
        add(&[]).fails(3, "--yes").stderr.contains(&service.url("/blue/mcp"))
            && service.requests().is_empty()
    );
    add(&["--yes"]).ok();
    user.ok(&["call", "acme.echo"]);
    let sent = service.requests().pop().unwrap();
    assert_eq!(
        (sent.path(), sent.header("authorization"), sent.header("x-region")),
        ("/blue/mcp", Some("Bearer made-up-5f3a"), Some("eu"))
    );

    assert!(sent.target.ends_with("?v=2&apiKey=query-5f3a"), "{}", sent.target);

    assert!(!user.run(&["refresh", "acme"]).stderr.contains("registry"));
    entries.lock().unwrap()[0].1 = "deleted";
    let ran = user.run(&["refresh", "acme"]);
    assert!(
        ran.stderr.contains("withdrawn `com.acme/mcp` 1.0.0+7: it leaks keys")
            && !ran.stderr.contains("--replace"),
        "{ran:?}"
    );
    entries.lock().unwrap()[0].1 = "active";
    entries.lock().unwrap().push(version("1.1.0"));
    let ran = user.run(&["refresh", "acme"]);
    assert!(
        ran.stderr.contains("version 1.1.0") && ran.stderr.contains("kitbag add acme com.acme/mcp --replace"),
        "{ran:?}"
    );
    assert!(
        user.run(&["add", "older", "com.acme/mcp@1.0.0+7", "--input", "team=x", "--dry-run"])
            .stderr
            .contains("com.acme/mcp 1.0.0")
    );
}

#[test]
fn each_kind_of_package_is_pinned_and_a_strangers_text_runs_nothing_else() {
    let user = User::new();
    let add = |rest: Value, flags: &[&str]| {
        let file = user.write("server.json", entry("com.example/notes", "3.0.0", rest).to_string());
        user.run(&[&["add", &file, "--dry-run"], flags].concat())
    };
    let (key, mount) = (
        json!([{ "name": "KEY", "isSecret": true, "isRequired": true }, { "name": "LEVEL", "default": "info" }]),
        json!([
            { "type": "positional", "value": "run" },
            { "type": "named", "name": "--mount", "isRepeated": true, "value": "src={from},dst={kept}", "variables": { "from": { "default": "/a b" } } },
        ]),
    );
    let folders = json!([{ "type": "positional", "valueHint": "dir", "isRepeated": true }, { "type": "named", "name": "--port" }]);
    for (rest, flags, command) in [
        (
            package(
                "npm",
                "@acme/notes",
                json!({ "version": "1.2.3", "runtimeHint": "sh", "packageArguments": folders }),
            ),
            &["--input=dir=a", "--input=dir=b"][..],
            "npx -y @acme/notes@1.2.3 a b",
        ),
        (
            package("pypi", "notes", json!({ "registryBaseUrl": "https://pypi.example/simple" })),
            &[],
            "uvx --default-index https://pypi.example/simple notes@3.0.0",
        ),
        (
            package("nuget", "Acme.Notes", json!({ "packageArguments": folders })),
            &["--input=port=1"],
            "dnx --yes Acme.Notes@3.0.0 -- --port 1",
        ),
        (
            package(
                "oci",
                "images.example/notes:1.0",
                json!({ "environmentVariables": key, "runtimeArguments": mount }),
            ),
            &[],
            r#"LEVEL=info docker run -i --rm -e KEY -e LEVEL --mount "src=/a b,dst={kept}" images.example/notes:1.0"#,
        ),
        (
            package("oci", "notes:1.0", json!({ "runtimeArguments": mount })),
            &["--input=from=/a", "--input=from=/b"],
            "docker run -i --rm --mount src=/a,dst={kept} --mount src=/b,dst={kept} notes:1.0",
        ),
    ] {
        let ran = add(rest, flags);
        assert!(ran.status == 0 && ran.stderr.contains(&format!("\n  {command}\n")), "{ran:?}");
    }
    for (kind, identifier, version) in
        [("npm", "--call=x", "1"), ("npm", "someone/repo", "1"), ("pypi", "git+https://x", "1")]
    {
        add(package(kind, identifier, json!({ "version": version })), &[])
            .fails(2, "not the name of a package");
    }
    for (kind, identifier, version) in
        [("npm", "a", "^1.0.0"), ("npm", "a", "1.x"), ("npm", "a", "next"), ("oci", "a:latest", "1")]
    {
        add(package(kind, identifier, json!({ "version": version })), &[]).fails(2, "not one version");
    }
    add(package("npm", "a", json!({ "fileSha256": "0".repeat(64) })), &[]).fails(2, "`npx` cannot check");
    user.run(&["add", &user.write("other.json", "{}")]).fails(2, "not a registry's entry");
}

#[cfg(unix)]
#[test]
fn a_package_is_started_with_its_pinned_version_and_its_secrets_from_the_vault() {
    use std::os::unix::fs::PermissionsExt;

    let user = User::new();
    let npx = user.write(
        "bin/npx",
        format!("#!/bin/sh\n[ \"$*\" = '-y notes@1.2.3' ] && exec '{}' mcp\n", crate::support::fixture()),
    );
    std::fs::set_permissions(&npx, std::fs::Permissions::from_mode(0o755)).unwrap();
    let user = user.with_env("PATH", npx.strip_suffix("/npx"));
    let variables = json!([{ "name": "KEY", "isSecret": true, "isRequired": true }, { "name": "EXTRA", "isSecret": true }]);
    let server = entry(
        "com.example/notes-mcp-server",
        "1.2.3",
        package("npm", "notes", json!({ "environmentVariables": variables })),
    );
    user.feed(
        &["add", &user.write("server.json", server.to_string()), "--input", "EXTRA", "--yes"],
        "first-5f3a\nsecond-5f3a\n",
    )
    .ok();
    for name in ["name=KEY", "name=EXTRA"] {
        assert!(user.ok(&["call", "notes.env", name]).to_lowercase().contains("redacted"));
    }
    crate::support::service::assert_in_no_file(&user.path("home"), "first-5f3a");
}
