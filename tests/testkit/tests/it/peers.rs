//! The installed peers start and answer.

mod needs_node {
    use kitbag_testkit::peers;
    use serde_json::json;

    use crate::client::Client;

    #[test]
    #[ignore = "needs node"]
    fn a_reference_server_answers() {
        let mut client = Client::start(&mut peers::node_server("server-everything").command()).initialized();
        assert_eq!(client.call("echo", json!({ "message": "hi" })), "Echo: hi");
    }

    #[test]
    #[ignore = "needs node"]
    fn the_preload_pins_every_form_of_listen_to_loopback() {
        let script = "for (const args of [[], [0], ['0'], [0, '0.0.0.0', 5], [{ port: 0, host: '::' }]]) {
            const server = require('node:net').createServer();
            server.listen(...args, () => { console.log(server.address().address); server.close(); });
        }";
        let mut node = std::process::Command::new(peers::node());
        let output =
            node.arg("--require").arg(peers::loopback_preload()).args(["-e", script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "127.0.0.1\n".repeat(5), "{output:?}");
    }
}

mod needs_python {
    use kitbag_testkit::{GitRepository, peers};
    use serde_json::json;

    use crate::client::Client;

    #[test]
    #[ignore = "needs python"]
    fn the_git_server_reads_the_scratch_repository() {
        let repository = GitRepository::new();
        let mut client = Client::start(&mut peers::python_server("mcp-server-git").command()).initialized();
        let log = client.call("git_log", json!({ "repo_path": repository.path() }));
        assert!(log.contains("Add some notes"), "{log}");
    }
}
