//! One job on a real Gitea, with and without a script: the issues that have comments, with those comments.

use kitbag_testkit::TestGitea;
use serde_json::{Value, json};

use super::{
    model::{Heard, Script},
    on_loopback_alone,
    real::{Machine, Make},
};

const COMMENTED: [u64; 3] = [7, 64, 128];
const JOB: &str = "const repo = { owner: 'ada', repo: 'notes' }, issues = [];
    for (let page = 1; issues.length === (page - 1) * 50; page++)
        issues.push(...(await tools.gitea.issueListIssues({ ...repo, page, limit: 50 })).result);
    return await Promise.all(issues.filter(issue => issue.comments).map(async ({ number, title }) => {
        const { result } = await tools.gitea.issueGetComments({ ...repo, index: number });
        return { number, title, comments: result.map(comment => comment.body) };
    }))";

fn read(action: &str, mut input: Value) -> (&'static str, Value) {
    (input["owner"], input["repo"]) = (TestGitea::USER.into(), "notes".into());
    ("toolbox_call_read", json!({ "id": format!("gitea.{action}"), "input": input }))
}

/// Makes the calls, and checks that the model has then read each comment. Returns the results' size in bytes.
fn work(machine: &Machine, calls: Vec<(&'static str, Value)>) -> usize {
    let script: Script = Box::new(move |results| calls.get(results.len()).cloned());
    let Heard { results, .. } = machine.work(&["toolbox_run"], script);
    let read = results.concat();
    assert!(COMMENTED.iter().all(|it| read.contains(&format!("A remark on {it}"))), "{read:.2000}");
    read.len()
}

#[test]
#[ignore = "needs agents, gitea and keychain"]
fn a_script_has_claude_code_read_under_two_percent_of_the_bytes() {
    on_loopback_alone(|| {
        let (machine, gitea) = (Machine::with(Make::ClaudeCode), TestGitea::start());
        gitea.post("/user/repos", &json!({ "name": "notes" }));
        for number in 1..=130 {
            gitea.post("/repos/ada/notes/issues", &json!({ "title": format!("Issue {number}") }));
        }
        for number in COMMENTED {
            gitea.post(
                &format!("/repos/ada/notes/issues/{number}/comments"),
                &json!({ "body": format!("A remark on {number}") }),
            );
        }
        let added = machine.kitbag(&["add", "gitea", "--openapi", &gitea.url("/swagger.v1.json")], "");
        assert!(added.stderr.contains("--scripts"), "{added:#?}");
        machine.kitbag(&["connect", "gitea"], gitea.token()).ok();
        machine.kitbag(&["loadout", "set", "work", "gitea", "--search", "gitea", "--scripts"], "").ok();
        machine.kitbag(&["install", "claude-code", "--loadout", "work"], "").ok();

        // Pages of ten stay within what the agent passes on to its model.
        let pages = (1..=13).map(|page| read("issueListIssues", json!({ "page": page, "limit": 10 })));
        let comments = COMMENTED.map(|number| read("issueGetComments", json!({ "index": number })));
        let without = work(&machine, pages.chain(comments).collect());
        let with = work(&machine, vec![("toolbox_run", json!({ "code": JOB }))]);
        // The script counts too, since it stays in the context.
        assert!((with + JOB.len()) * 50 < without, "{with} bytes with a script, and {without} without");

        // The model has been told of each member that the script reads.
        let described = machine.work(
            &[],
            Box::new(|results| {
                results.is_empty().then(|| ("toolbox_describe", json!({ "id": "gitea.issueListIssues" })))
            }),
        );
        let told = ["=> {result: {", "comments", "number", "title"];
        assert!(told.iter().all(|it| described.results[0].contains(it)), "{}", described.results[0]);
    });
}
