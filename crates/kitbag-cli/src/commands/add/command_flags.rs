//! The flags of `kitbag add` that make a command line an action.

use std::path::Path;

use kitbag::{
    ActionDefinition, ActionName, Argument, CliSource, CommandTarget, Edit, Effect, ErrorCode, Process,
    Result, Source, SourceKind, Target, Template, ToolDefinition, ToolEdit, Toolbox,
};
use serde_json::{Map, json};

use super::Args;
use crate::failure::{parsed, usage};

// clap waives `requires` when the required flag conflicts with one that is given, so each flag has these.
const FOR_OTHERS: [&str; 8] = ["url", "header", "mcp", "openapi", "graphql", "files", "read_only", "shell"];

#[derive(clap::Args)]
#[command(next_help_heading = "Command lines")]
pub(super) struct CommandFlags {
    /// Run COMMAND once for each call, as an action; each {name} in it is a required string
    #[arg(long, requires = "command", conflicts_with_all = FOR_OTHERS)]
    cli: bool,
    /// The action's name. For a tool that is there, it is one more action [default: run]
    #[arg(long, value_name = "NAME", value_parser = parsed::<ActionName>)]
    #[arg(requires = "cli", conflicts_with_all = FOR_OTHERS)]
    action: Option<ActionName>,
    /// What the program reads on its standard input, with {name} as in COMMAND [default: {stdin}]
    #[arg(long, value_name = "TEMPLATE", value_parser = parsed::<Template>, num_args = 0..=1)]
    #[arg(default_missing_value = "{stdin}", requires = "cli", conflicts_with_all = FOR_OTHERS)]
    stdin: Option<Template>,
    /// What the action can do [default: write]
    #[arg(long, value_enum, requires = "cli", conflicts_with_all = FOR_OTHERS)]
    effect: Option<StatedEffect>,
    /// An exit status beside 0 that means success, as 1 does for grep
    #[arg(long, value_name = "N", requires = "cli", conflicts_with_all = FOR_OTHERS)]
    success_code: Vec<i32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum StatedEffect {
    Read,
    Write,
    Destructive,
}

impl CommandFlags {
    /// The program without its arguments, which are the action's, if these flags describe one.
    pub(super) fn source(&self, args: &Args) -> Result<Option<Source>> {
        let Some(program) = args.command.first().filter(|_| self.cli) else { return Ok(None) };
        if program.parse::<Template>()?.inputs().next().is_some() {
            return Err(usage(
                "a caller cannot choose the program",
                "put placeholders only in its arguments",
            ));
        }
        Ok(Some(CliSource::new(args.process(program, &[])?).into()))
    }

    /// The action that runs the command line, if these flags describe one. Its tool supplies the first `skipped`
    /// arguments.
    pub(super) fn action(&self, args: &Args, skipped: usize) -> Result<Option<ActionDefinition>> {
        if !self.cli {
            return Ok(None);
        }
        let words = arguments(args)?.into_iter().skip(skipped);
        let templates = words.map(|word| word.parse()).collect::<Result<Vec<Template>>>()?;
        let inputs = templates.iter().chain(&self.stdin).flat_map(Template::inputs);
        let properties: Map<_, _> =
            inputs.map(|name| (name.to_owned(), json!({ "type": "string" }))).collect();
        let mut schema = json!({ "type": "object", "properties": properties, "additionalProperties": false });
        if !properties.is_empty() {
            schema["required"] = properties.keys().cloned().collect();
        }
        let mut target = CommandTarget::new(templates.into_iter().map(Argument::Template).collect());
        (target.stdin, target.success_codes) = (self.stdin.clone(), self.success_code.clone());
        let fed = self.stdin.as_ref().map(|stdin| format!(", with `{stdin}` on its standard input"));
        let usual = format!("Runs `{}`{}", args.command.join(" "), fed.unwrap_or_default());
        let name = self.action.clone().map_or_else(|| "run".parse(), Ok)?;
        let mut action = ActionDefinition::new(name, args.description.clone().unwrap_or(usual))
            .with_input_schema(&schema)
            .with_target(Target::Command(target));
        action.effect = self.effect.map(|effect| match effect {
            StatedEffect::Read => Effect::Read,
            StatedEffect::Write => Effect::Write,
            StatedEffect::Destructive => Effect::Destructive,
        });
        Ok(Some(action))
    }

    /// The edit that gives a tool one more action, if `--action` is given and the tool is there. `stated` is the
    /// tool that the flags would otherwise add.
    pub(super) async fn one_more_action(
        &self,
        args: &Args,
        stated: &ToolDefinition,
        toolbox: &Toolbox,
    ) -> Result<Option<Edit>> {
        let (id, Some(name), Some(wanted)) = (&stated.id, &self.action, stated.source.process()) else {
            return Ok(None);
        };
        let tool = match toolbox.tool(id).await {
            Err(error) if error.code() == ErrorCode::UnknownTool => return Ok(None),
            report => report?.tool,
        };
        let source = &tool.definition().source;
        let SourceKind::Cli(CliSource { process, .. }) = &source.kind else {
            return Err(usage(format!("tool `{id}` is not a command line"), "choose another id"));
        };
        if wanted.command != process.command || !arguments(args)?.starts_with(&process.args) {
            let start = [std::slice::from_ref(&process.command), &process.args].concat().join(" ");
            return Err(usage(
                format!("every action of `{id}` starts with `{start}`"),
                "start the command with that, or choose another id",
            ));
        }
        if wanted.run_on != process.run_on {
            return Err(usage(
                format!("all actions of `{id}` run on one machine"),
                "give the same `--ssh`, or choose another id",
            ));
        }
        let has_settings = wanted.cwd.as_ref().is_none_or(|cwd| process.cwd.as_ref() == Some(cwd))
            && wanted.env.iter().all(|(name, value)| process.env.get(name) == Some(value))
            && wanted.secret_env.iter().all(|name| process.secret_env.contains(name))
            && args.timeout.is_none_or(|timeout| timeout == source.timeout);
        if !has_settings {
            return Err(usage(
                format!("the folder, the variables and the timeout are those of all actions of `{id}`"),
                format!("leave those flags out, and change them with `kitbag set {id} KEY=VALUE`"),
            ));
        }
        let action = self.action(args, process.args.len())?;
        let held = tool.action(name.as_str()).map(|it| it.definition());
        if !args.replace && held.is_some() && held != action.as_ref() {
            return Err(usage(
                format!("there is already an action `{id}.{name}`, with another definition"),
                "choose another name, or pass `--replace`",
            ));
        }
        let mut edit = ToolEdit::new(id.clone());
        edit.set.insert(format!("actions.{name}"), json!(action));
        Ok(Some(Edit::Set(edit.into())))
    }
}

/// The words after the program. Those that name a file here become full paths, so that the action works from
/// any folder, unless it has a folder of its own or the word has a placeholder.
fn arguments(args: &Args) -> Result<Vec<String>> {
    let words = args.command.get(1..).unwrap_or_default();
    let mut anchored = Source::from(CliSource::new(Process::new("", words)));
    if let (Ok(here), None, None) = (std::env::current_dir(), &args.cwd, &args.ssh) {
        anchored.anchor(&here, &Path::is_file);
    }
    let anchored = anchored.process().map(|process| &process.args[..]).unwrap_or_default();
    let choose = |(word, anchored): (&String, &String)| {
        // `./...` is Go's pattern for the packages under the caller's folder.
        let is_file = word.parse::<Template>()?.inputs().next().is_none() && Path::new(word).is_file();
        Ok(if is_file { anchored } else { word }.clone())
    };
    words.iter().zip(anchored).map(choose).collect()
}
