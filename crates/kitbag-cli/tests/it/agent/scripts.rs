//! The built-in agent runs scripts as any other agent does.

use serde_json::json;

use super::{calls, follow_hint, paid, says, shopper};

#[test]
fn a_session_waits_with_its_script_and_the_model_gets_only_the_value() {
    let code = "return (await Promise.all([1, 2].map(amount => tools.shop.pay({ amount })))).length";
    let (user, shop, model) =
        shopper(vec![calls(&[("toolbox_run", json!({ "code": code }))]), says("Paid.")]);
    user.ok(&["loadout", "edit", "careful", "--scripts", "--yes"]);
    let waiting = user.run(&["run", "Pay", "--loadout", "careful"]).fails(3, "approv");
    assert!(paid(&shop).is_empty());

    assert_eq!((follow_hint(&user, &waiting.stderr), paid(&shop)), ("Paid.\n".to_owned(), vec![1, 2]));
    let [heard] = model.heard().try_into().unwrap();
    assert!(heard.contains(r#"\"value\":2"#) && !heard.contains("receipt"), "{heard}");
}
