//! The flags of `kitbag add` that make a command line an action.

use std::path::Path;

use kitbag::{
    ActionDefinition, ActionName, Argument, CliSource, CommandTarget, Edit, Effect, ErrorCode, Process,
    Result, Source, SourceKind, Target, Template, ToolDefinition, ToolEdit, Toolbox,
};
use serde_json::{Map, json};

use super::Args;
use crate::failure::{parsed, usage};

// clap waives `requires` when the required flag conflicts with one that is given, so each flag lists these conflicts too.
const FOR_OTHERS: [&str; 8] = ["url", "header", "mcp", "openapi", "graphql", "files", "read_only", "shell"];

#[derive(clap::Args)]
#[command(next_help_heading = "Command lines")]
pub(super) struct CommandFlags {
    /// Treat COMMAND as a program to run on each call. Each {name} in it becomes a required string argument
    #[arg(long, requires = "command", conflicts_with_all = FOR_OTHERS)]
    cli: bool,
    /// The action's name. If the tool exists, the action is added to it [default: run]
    #[arg(long, value_name = "NAME", value_parser = parsed::<ActionName>)]
    #[arg(requires = "cli", conflicts_with_all = FOR_OTHERS)]
    action: Option<ActionName>,
    /// Text to send to the program's stdin, with {name} placeholders as in COMMAND [default: {stdin}]
    #[arg(long, value_name = "TEMPLATE", value_parser = parsed::<Template>, num_args = 0..=1)]
    #[arg(default_missing_value = "{stdin}", requires = "cli", conflicts_with_all = FOR_OTHERS)]
    stdin: Option<Template>,
    /// Whether the action only reads, changes something, or can destroy something [default: write]
    #[arg(long, value_enum, requires = "cli", conflicts_with_all = FOR_OTHERS)]
    effect: Option<StatedEffect>,
    /// Treat this exit status as success too, such as 1 for grep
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
    /// The source for `--cli`. It holds only the program, since the arguments belong to the action.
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

    /// The action for `--cli`. The first `skipped` arguments are left out, since the tool's source already has them.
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

    /// The edit that adds an action to an existing tool, if `--action` is given and the tool exists. `stated` is the new tool
    /// that the flags would otherwise add.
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

/// The program's arguments. Paths of existing files become absolute, so that the action works from any folder. They are left
/// alone with `--cwd` or `--ssh`, and if they hold a placeholder.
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
