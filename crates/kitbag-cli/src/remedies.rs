//! The command or flag for each next step that the libraries suggest.

use kitbag::Remedy;

/// Words a remedy for a user of this program.
pub(crate) fn as_command(remedy: &Remedy) -> Option<String> {
    Some(match remedy {
        Remedy::AddTool => "add it with `kitbag add`".into(),
        Remedy::AddOpenApi => "connect its API with `kitbag add ID --openapi FILE`".into(),
        Remedy::Enable(tool) => format!("run `kitbag enable {tool}`"),
        Remedy::Connect(tool) => format!("run `kitbag connect {tool}`"),
        Remedy::ConnectAgain(tool) => format!("run `kitbag connect {tool} --again`"),
        Remedy::Reconnect(tool) => {
            format!("run `kitbag disconnect {tool}`, and then `kitbag connect {tool}`")
        }
        Remedy::GiveSecrets(tool) => format!("give it its secrets with `kitbag connect {tool}`"),
        Remedy::ReplaceSecrets(tool) => {
            format!("check its secrets; `kitbag connect {tool} --again` takes new ones")
        }
        Remedy::GiveSecret => "give it with `kitbag connect`".into(),
        Remedy::LeaveSecretsToUser => "the user gives secrets with `kitbag connect`".into(),
        Remedy::AddSecretHeader => {
            "give it its token as a secret header, such as with `--secret-header Authorization`".into()
        }
        Remedy::LogIn { tool, scopes } => {
            let flags: String = scopes.iter().map(|scope| format!(" --scope={scope}")).collect();
            format!("run `kitbag login {tool}{flags}`")
        }
        Remedy::Authenticate => {
            "log in with `kitbag login`, or give the secret again with `kitbag connect`".into()
        }
        Remedy::AwaitConnection { tool, needs_login } => {
            let command = if *needs_login { "login" } else { "connect" };
            format!("`{tool}` is disconnected until the user runs `kitbag {command} {tool}` at a terminal")
        }
        Remedy::AllowQuestion(switch) => format!(
            "the user can allow {switch} with `--allow-{switch}` on `kitbag add`, or \
                 `{switch} = true` in the tool's source"
        ),
        Remedy::AllowSampling => {
            "allow that with `--allow-sampling` on `kitbag add`, or `sampling = true` in its \
                 source"
                .into()
        }
        Remedy::AllowRemoteRefs => {
            "`--remote-refs` (`import.remoteRefs`) follows references on the network".into()
        }
        Remedy::AllowOrigin { tool, origin } => format!(
            "the user can send calls there, with the tool's secrets, by `kitbag set {tool} otherOrigins+={origin} --keep-secrets`"
        ),
        Remedy::AllowAddress => "use another address, or ask the operator to change `KITBAG_NET_DENY`".into(),
        Remedy::GiveSchemaFile => "give the schema with `--schema FILE`".into(),
        Remedy::GiveSchemaInAnyFormat => {
            "give the schema as a file with `--schema FILE`, in SDL or as introspection JSON".into()
        }
        Remedy::MoveToSchema => "give a schema with `--schema`".into(),
        Remedy::MoveToOperations => "a file of queries goes to `--operations`".into(),
        Remedy::Refresh => "run `kitbag refresh`".into(),
        Remedy::SeeDrift => "see `kitbag refresh`".into(),
        Remedy::AcceptDrift(tool) => {
            format!("see the change with `kitbag refresh {tool}`, and take it with `--accept`")
        }
        Remedy::AgreeToLosses => "keep what should stay, or run the command with `--yes`".into(),
        Remedy::SplitMutations(tool) => {
            format!("`kitbag refresh {tool} --accept` makes one action of each change")
        }
        Remedy::ListTools => "see `kitbag status`".into(),
        Remedy::ListActions => "see `kitbag list` for the ids".into(),
        Remedy::ShowArguments => "see `kitbag show` for the arguments".into(),
        Remedy::ListLoadouts => "see `kitbag loadout list`".into(),
        Remedy::ListRevisions => "see `kitbag history`".into(),
        Remedy::Approve(id) => format!("the user can give it with `kitbag approve {id}`"),
        Remedy::ListApprovals => "see `kitbag approve` for those that wait".into(),
        Remedy::SettleApprovals => "the user has to approve or deny some, with `kitbag approve`".into(),
        Remedy::AskUserToManage => "use the `kitbag` command".into(),
        Remedy::ApplyToolboxFile => "a toolbox file is for `kitbag apply`".into(),
        Remedy::ImportClientConfig => "take its servers over with `kitbag import FILE`".into(),
        Remedy::InstallByHand(client) => {
            format!("edit it by hand; `kitbag install {client} --print` gives the entry")
        }
        Remedy::ReplaceInProject => "only `--project` takes it out".into(),
        Remedy::ReviewProject => "see what it would run, and allow it, with `kitbag trust`".into(),
        Remedy::TrustProject => "run `kitbag trust`".into(),
        Remedy::UpdateLock => "take what its source offers now with `kitbag lock`".into(),
        Remedy::RemakeLock => "run `kitbag trust` and `kitbag lock`".into(),
        Remedy::GivePublicUrl => "add `--public-url https://HOST`".into(),
        Remedy::ListGrants => "see `kitbag grant list`".into(),
        Remedy::ListPeople => "see `kitbag person list`".into(),
        Remedy::RecoverStore => {
            "run `kitbag store recover`, which brings back every tool, loadout and login".into()
        }
        Remedy::CreateVault => "`kitbag connect` makes it, with the first secret".into(),
        Remedy::GenerateVaultKey => "`kitbag vault keygen` makes one".into(),
        Remedy::MoveVaultToNewKey => "make a key with `kitbag vault keygen`, and move the vault to it".into(),
        Remedy::UseKeyFile => "run `kitbag vault init --key-file FILE` to keep the key in a file, or set \
                 KITBAG_VAULT_KEY to the output of `kitbag vault keygen`"
            .into(),
        Remedy::AddModel => {
            "add one with `kitbag model add NAME --openai --model ID`, or with `--anthropic`".into()
        }
        Remedy::ListModels => "see `kitbag model list`".into(),
        Remedy::ChooseDefaultModel(model) => format!("choose it with `kitbag model default {model}`"),
        Remedy::GiveModelKey(model) => format!("give it again with `kitbag model add {model}`"),
        Remedy::ReplaceModelKey => "`kitbag model add` replaces it".into(),
        Remedy::PullModel => "run `kitbag model pull`".into(),
        Remedy::PullModelFiles => "`kitbag model pull` fetches them".into(),
        Remedy::ListSessions => "see `kitbag session list`".into(),
        Remedy::ResumeSession(session) => format!("go on with `kitbag session resume {session}`"),
        Remedy::RaiseBudget(session) => format!(
            "go on with `kitbag session resume {session}` and a greater `--max-tokens` or \
                 `--max-cost`"
        ),
        Remedy::EndRun(session) => {
            format!("use `kitbag session resume {session}` or `kitbag session cancel {session}` first")
        }
        Remedy::CancelSession(session) => format!("stop it with `kitbag session cancel {session}`"),
        Remedy::GiveTask(session) => {
            format!("give it another task with `kitbag run TASK --session {session}`")
        }
        Remedy::ListRuns => "see `kitbag script list`".into(),
        Remedy::ResumeRun(run) => format!("go on with `kitbag script resume {run}`"),
        Remedy::AnswerRun(run) => {
            format!("the user can answer with `kitbag script resume {run} --answer TEXT`")
        }
        Remedy::ListSchedules => "see `kitbag schedule list`".into(),
        Remedy::ListTokens => "see `kitbag token list`".into(),
        Remedy::GetToken => "`kitbag token create` makes one".into(),
        Remedy::ReplaceToken => "ask an admin for another, or make one with `kitbag token create`".into(),
        Remedy::UseAdminToken => "use one that was made with `--admin`".into(),
        Remedy::GetConsoleLink => "press Enter where `kitbag ui` runs, for a new one".into(),
        Remedy::ProvideTls => {
            "give `--tls-cert` and `--tls-key`, or `--behind-tls-proxy` if a proxy provides it".into()
        }
        Remedy::AllowLocalTools => {
            "the operator can do it from the command line, or serve with `--allow-local-tools`".into()
        }
        Remedy::AllowPrivateAddresses => {
            "use a public address; the operator can add the tool from the command line, or \
                 serve with `--allow-private-addresses`"
                .into()
        }
        _ => return None,
    })
}
