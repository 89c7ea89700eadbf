//! A file in an encoding that it does not state is refused, and never guessed at.

use crate::support::User;

#[test]
fn a_file_in_a_legacy_encoding_is_refused_with_its_line() {
    let user = User::new();
    let file = |description: &[u8]| {
        let tool = b"\nsource = { type = 'cli', command = 'git' }\nactions = [{ name = 'run' }]";
        [b"[[tools]]\nid = 't'\ndescription = '", description, b"'", tool].concat()
    };
    // Windows-1251, Windows-1252 and Shift JIS.
    for description in [&b"\xcf\xf0\xe8\xe2\xe5\xf2"[..], b"caf\xe9", b"\x93\xfa\x96\x7b"] {
        let refused =
            user.run(&["apply", &user.write("t.toml", file(description))]).fails(2, "save it as UTF-8");
        assert!(refused.stderr.contains("t.toml, line 3"), "{refused:?}");
    }
    user.run(&["show", "t"]).fails(3, "`t`");

    let text = String::from_utf8(file("Привет".as_bytes())).unwrap();
    let wide = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    user.run(&["apply", &user.write("t.toml", wide(&text))]).fails(2, "save it as UTF-8");
    user.ok(&["apply", &user.write("t.toml", wide(&format!("\u{feff}{text}")))]);
    assert!(user.ok(&["show", "t"]).contains("Привет"));
}
