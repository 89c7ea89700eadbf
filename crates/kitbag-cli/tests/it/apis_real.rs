//! APIs that FastAPI and Strawberry serve and describe.

mod needs_python {
    use std::{
        io::{BufRead, BufReader},
        process::{Child, Command, Stdio},
    };

    use kitbag_testkit::{peers, workspace_root};
    use serde_json::{Value, json};

    use crate::support::User;

    struct Shop {
        process: Child,
        url: String,
    }

    impl Shop {
        fn start() -> Self {
            let mut command = Command::new(peers::python());
            command.arg(workspace_root().join("tests/peers/apis/shop.py"));
            let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let port = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
            Self { process, url: format!("http://127.0.0.1:{port}") }
        }
    }

    impl Drop for Shop {
        fn drop(&mut self) {
            // Waiting closes its stdin, which ends it.
            let _ = self.process.wait();
        }
    }

    #[track_caller]
    fn call(user: &User, action: &str, input: Value) -> Value {
        user.json(&["call", action, "--input", &input.to_string()])["structuredContent"].take()
    }

    #[test]
    #[ignore = "needs python"]
    fn a_fastapi_app_is_called_through_its_own_document() {
        let (user, shop) = (User::new(), Shop::start());
        user.ok(&["add", "shop", "--openapi", &format!("{}/openapi.json", shop.url), "--check-output"]);

        let asked = json!({ "id": 9007199254740993_u64, "tags": ["a b", "c&d"], "trace": "t", "visit": "v" });
        assert_eq!(call(&user, "shop.get_item", asked.clone()), asked);
        let item = json!({ "id": 1, "name": "kit", "note": null,
            "parts": [{ "id": 2, "name": "bag", "note": "é", "parts": [] }] });
        assert_eq!(call(&user, "shop.create_item", item.clone()), item);
        let feedback = json!({ "text": "1+1 & more", "stars": 5 });
        assert_eq!(call(&user, "shop.send_feedback", feedback.clone()), feedback);
        assert_eq!(
            call(&user, "shop.upload", json!({ "title": "Logo", "file": "data:image/png;base64,AP8=" })),
            json!({ "title": "Logo", "type": "image/png", "bytes": [0, 255] })
        );

        let absent = user.run(&["--json", "call", "shop.get_item", "id=404"]);
        assert!(absent.status == 1 && absent.stdout.contains("there is no such item"), "{absent:#?}");
        assert_ne!(user.run(&["call", "shop.me"]).status, 0);
        user.feed(&["connect", "shop"], "open-sesame\n").ok();
        assert_eq!(call(&user, "shop.me", json!({})), json!({ "known": true }));
    }

    #[test]
    #[ignore = "needs python"]
    fn a_strawberry_endpoint_is_called_through_introspection() {
        let (user, shop) = (User::new(), Shop::start());
        user.ok(&["add", "shop", "--graphql", &format!("{}/graphql", shop.url)]);
        assert_eq!(user.listed(&[]), ["shop.order", "shop.place", "shop.attach"]);

        let placed = call(&user, "shop.place", json!({ "order": { "size": "LARGE" } }));
        assert_eq!(placed["data"]["place"], json!({ "id": "new", "size": "LARGE", "courier": "Ada" }));
        let lost = user.run(&["--json", "call", "shop.order", "id=lost"]);
        let result: Value = serde_json::from_str(&lost.stdout).unwrap();
        assert_eq!((lost.status, &result["isError"]), (1, &json!(true)));
        assert_eq!(result["structuredContent"]["data"]["order"]["size"], "SMALL");
        assert_eq!(result["structuredContent"]["errors"][0]["message"], "the courier is unknown");
    }

    #[test]
    #[ignore = "needs python"]
    fn strawberry_takes_files_and_a_deprecated_input_and_its_mutation_is_said_to_have_run() {
        let (user, shop) = (User::new(), Shop::start());
        user.ok(&["add", "shop", "--graphql", &format!("{}/graphql", shop.url)]);

        let photos = ["data:image/png;name=a.png;base64,AP8=", "data:text/plain;name=b.txt,b"];
        let attached = call(&user, "shop.attach", json!({ "cover": "c", "album": { "photos": photos } }));
        assert_eq!(attached["data"]["attach"], json!(["cover [99]", "a.png [0, 255]", "b.txt [98]"]));

        let placed = call(&user, "shop.place", json!({ "order": { "size": "LARGE", "rush": true } }));
        assert_eq!(placed["errors"][0]["message"], "the courier is unknown");
        assert!(placed["_kitbagNote"].as_str().unwrap().contains("The mutation ran"), "{placed}");
    }
}
