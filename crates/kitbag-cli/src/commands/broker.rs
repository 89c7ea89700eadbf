//! `kitbag broker`, and the reports on shared servers that `status` and `doctor` print.

use kitbag::{
    Error, ErrorCode, Home,
    broker::{BrokerStatus, Invocation, ServerStatus},
    ports::model::Cancellation,
};
use serde_json::json;

use crate::{context::Context, failure::Failure, output, signal::OnSignal, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Stop the broker and its servers. The next call to a shared server starts them again
    Stop,
    /// Run the broker until it has no servers left. Kitbag runs this itself on the first call to a shared server
    Serve,
}

/// The arguments and environment that start this program as the broker of `home`.
pub(crate) fn invocation(home: &Home) -> Invocation {
    let to_load = ["LD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"].into_iter();
    let to_load = to_load.filter_map(|name| Some((name.to_owned(), std::env::var_os(name)?)));
    let env = to_load.chain([("KITBAG_HOME".to_owned(), home.path().into())]).collect();
    Invocation { args: ["broker", "serve"].map(str::to_owned).into(), env }
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    if let Command::Serve = command {
        let stop = Cancellation::default();
        context.on_signal.set(Some(OnSignal::Stop(stop.clone())));
        return Ok(context.home.serve_as_broker(stop.cancelled()).await?);
    }
    let (stopped, silent): (Vec<_>, Vec<_>) =
        context.home.brokers().stop().await.into_iter().partition(|it| it.version.is_some());
    if let Some((fault, step)) = silent.first().map(unresponsive) {
        return Err(Error::new(ErrorCode::Timeout, fault).with_hint(step).into());
    }
    let servers = stopped.iter().map(|broker| broker.servers.len()).sum();
    output::note(match stopped.is_empty() {
        true => "No broker is running.".to_owned(),
        false => format!("Stopped the broker and {}", output::count(servers, "server")),
    });
    if context.json { output::json(&json!({ "stopped": stopped })) } else { Ok(()) }
}

/// The message and the hint for a broker that does not answer.
pub(super) fn unresponsive(broker: &BrokerStatus) -> (String, String) {
    let pid = shown(broker.pid);
    (
        format!("the broker, process {pid}, does not answer, so each client starts its own servers"),
        format!("it may be suspended; wake it with `kill -CONT {pid}`, or end it with `kill -9 {pid}`"),
    )
}

fn shown(pid: Option<u32>) -> String {
    pid.map_or_else(|| "?".to_owned(), |pid| pid.to_string())
}

pub(super) fn print(brokers: &[BrokerStatus]) -> Result<(), Failure> {
    for broker in brokers {
        let Some(version) = &broker.version else {
            let (fault, step) = unresponsive(broker);
            output::warning(fault);
            output::hint(step);
            continue;
        };
        let servers = output::count(broker.servers.len(), "shared server");
        output::data(&format!(
            "\nThe broker, process {} of Kitbag {version}, holds {servers}",
            shown(broker.pid)
        ))?;
        let row = |server: &ServerStatus| {
            [
                server.tool.to_string(),
                shown(server.pid),
                server.clients.iter().map(u32::to_string).collect::<Vec<_>>().join(" "),
                server.folder.as_ref().map(|folder| folder.display().to_string()).unwrap_or_default(),
                server.differs_in.join(", "),
            ]
        };
        if !broker.servers.is_empty() {
            table::print(
                ["server", "process", "clients", "folder", "differs in"],
                broker.servers.iter().map(row),
            )?;
        }
    }
    Ok(())
}
