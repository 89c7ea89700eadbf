//! Edits of agents' own config files.

use std::fs;

use kitbag_core::{ErrorCode, Limits};
use kitbag_setup::clients::{Client, ConfigEdit, Entry, InstallState, Installation, Places};
use tempfile::TempDir;

const JSON: &str = "// café\n{\n\t\"z\": 1.50, /* kept */\n\t\"mcpServers\": {\n\t\t// mine\n\t\t\"a\": { \"url\": \"https://h.test//x\" },\n\t},\n}\n";
const TOML: &str =
    "# café\nmodel   = 'm' # kept\n\n[mcp_servers.a]\ncommand = \"a\"\n\n# last\n[other]\nx = 0x10\n";

struct Scratch {
    _folder: TempDir,
    places: Places,
    client: Client,
}

impl Scratch {
    fn new(client: Client, content: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        let places = Places::new(folder.path(), folder.path(), []);
        fs::create_dir_all(places.user_file(client).parent().unwrap()).unwrap();
        fs::write(places.user_file(client), content).unwrap();
        Self { _folder: folder, places, client }
    }

    fn edit(&self) -> ConfigEdit {
        ConfigEdit::open(self.client, &self.places, &Limits::default()).unwrap()
    }

    fn content(&self) -> Vec<u8> {
        fs::read(self.places.user_file(self.client)).unwrap()
    }

    fn install(&self) -> Vec<u8> {
        let mut edit = self.edit();
        assert!(edit.install(&entry()).unwrap());
        save(&edit).unwrap();
        let state = Installation::of(self.client, &self.places, &Limits::default()).state;
        assert!(
            matches!(&state, InstallState::Installed(own) if own.command == entry().command),
            "{state:?}"
        );
        assert!(!self.edit().install(&entry()).unwrap());
        self.content()
    }

    fn uninstall(&self) -> Vec<u8> {
        let mut edit = self.edit();
        assert_eq!(edit.uninstall().len(), 1);
        save(&edit).unwrap();
        self.content()
    }
}

fn save(edit: &ConfigEdit) -> kitbag_core::Result<()> {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(edit.save())
}

fn entry() -> Entry {
    let mut entry = Entry::new(r#"C:\my "bin"\kitbag"#, vec!["serve".into()]);
    entry.env.insert("KITBAG_HOME".into(), "/state".into());
    entry
}

#[test]
fn an_edit_keeps_the_encoding_and_line_ends_and_uninstalling_restores_every_byte() {
    let ways: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r").into(),
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| {
            format!("\u{feff}{text}")
                .replace('\n', "\r\n")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for (client, text) in [(Client::Cursor, JSON), (Client::Codex, TOML)] {
        let clean = String::from_utf8(Scratch::new(client, text).install()).unwrap();
        for saved in ways {
            let scratch = Scratch::new(client, saved(text));
            assert_eq!(scratch.install(), saved(&clean));
            assert_eq!(scratch.uninstall(), saved(text));
        }
        let mixed = text.replacen('\n', "\r\n", 1);
        assert_eq!(Scratch::new(client, mixed).install(), clean.replacen('\n', "\r\n", 1).into_bytes());
    }
}

#[test]
fn any_layout_takes_the_entry_and_keeps_its_comments() {
    for (client, text) in [
        (Client::Cursor, ""),
        (Client::Cursor, "// only this"),
        (Client::Cursor, "{} // only this"),
        (Client::Cursor, r#"{"mcpServers": null}"#),
        (Client::Cursor, "{\"mcpServers\":{\"a\":{\"command\":\"a\"} // only this\n}}"),
        (Client::Codex, "# only this"),
        (Client::Codex, "model = 'm' # only this"),
        (Client::Codex, "mcp_servers = { a = { command = 'a' } } # only this\n"),
        (Client::Codex, "mcp_servers.a.command = 'a' # only this\n"),
        (Client::Codex, "# only this\n[mcp_servers.kitbag]\ncommand = 'kitbag'\nargs = ['serve']\n[b]\n"),
    ] {
        let scratch = Scratch::new(client, text);
        for content in [scratch.install(), scratch.uninstall()] {
            let content = String::from_utf8(content).unwrap();
            assert_eq!(content.matches("only this").count(), text.matches("only this").count(), "{content}");
        }
    }
}

#[test]
fn an_entry_is_updated_under_its_own_name_and_keeps_its_users_keys() {
    let text = r#"{"mcpServers": {"bag": {"command": "/old/kitbag", "args": ["serve"], "disabled": true,
        "autoApprove": ["x"], "env": {"HTTPS_PROXY": "p", "KITBAG_VAULT_KEY_FILE": "/old"}}}}"#;
    let after: serde_json::Value =
        serde_json::from_slice(&Scratch::new(Client::Cursor, text).install()).unwrap();
    let env = serde_json::json!({ "HTTPS_PROXY": "p", "KITBAG_HOME": "/state" });
    let bag = serde_json::json!({ "command": entry().command, "args": ["serve"], "autoApprove": ["x"], "env": env });
    assert_eq!(after["mcpServers"], serde_json::json!({ "bag": bag }));
}

#[test]
fn a_strangers_entry_and_a_change_made_meanwhile_are_not_overwritten() {
    let scratch = Scratch::new(Client::Cursor, r#"{"mcpServers": {"kitbag": {"command": "another"}}}"#);
    assert_eq!(scratch.edit().install(&entry()).unwrap_err().code(), ErrorCode::NameClash);

    let scratch = Scratch::new(Client::Cursor, JSON);
    let mut edit = scratch.edit();
    edit.install(&entry()).unwrap();
    fs::write(edit.path(), "{}").unwrap();
    assert_eq!(save(&edit).unwrap_err().code(), ErrorCode::Conflict);
    assert_eq!(scratch.content(), b"{}");
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link_and_its_target_is_replaced_whole_with_its_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::new(Client::Cursor, JSON);
    let (link, target) = (scratch.places.user_file(Client::Cursor), scratch.places.home().join("dotfile"));
    fs::rename(&link, &target).unwrap();
    symlink("../dotfile", &link).unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    let reader = fs::File::open(&link).unwrap();

    scratch.install();
    scratch.uninstall();

    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert!(link.is_symlink());
    assert_eq!(mode(&target), 0o640);
    assert_eq!(std::io::read_to_string(reader).unwrap(), JSON);

    fs::set_permissions(&target, fs::Permissions::from_mode(0o440)).unwrap();
    let mut edit = scratch.edit();
    edit.install(&entry()).unwrap();
    assert_eq!(save(&edit).unwrap_err().code(), ErrorCode::Io);
    assert_eq!(scratch.content(), JSON.as_bytes());
}
