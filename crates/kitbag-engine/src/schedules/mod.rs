//! Schedules: an action that is called at set times, once across all workers.
//!
//! When a time comes, a worker starts a run under a key made from that time, and only then moves the schedule to its
//! next time. So a second worker, or the successor of one that died between those steps, finds the same run.

mod timetable;

use std::sync::Arc;

use kitbag_core::{
    ActionId, Error, ErrorCode, Input, JsonText, LoadoutName, Remedy, Result, RunId, ScheduleName, ToolId,
    Warning,
};
use kitbag_ports::{
    Record, Shelf, Timestamp, Write,
    wake::{Job, Workplace},
};
use serde::{Deserialize, Serialize};
pub use timetable::Timetable;

use crate::{CallRequest, Toolbox, records::Records, scripts::Background};

/// Schedules, keyed by name.
const SCHEDULES: Shelf = Shelf("schedules");

/// An action that is called at set times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Schedule {
    /// Its name.
    pub name: ScheduleName,
    /// Its times.
    pub when: Timetable,
    /// What is called.
    pub action: ActionId,
    /// With what.
    pub input: JsonText,
    /// Under which loadout. Without one, every connected tool is granted.
    pub loadout: Option<LoadoutName>,
    /// The first of its times that has not been taken, unless none is left.
    #[cfg_attr(feature = "schemars", schemars(with = "Option<kitbag_core::TimeSchema>"))]
    pub next: Option<Timestamp>,
    /// The run that it began last.
    pub last_run: Option<RunId>,
    /// Where it was added.
    #[cfg_attr(feature = "schemars", schemars(skip))]
    pub workplace: Workplace,
}

impl Schedule {
    fn job(&self) -> Job {
        Job::Schedule(self.name.clone())
    }

    /// The writes that store the schedule and its wake-up, if the stored record is still `expected`.
    fn saving(&self, expected: Option<JsonText>) -> Result<Vec<Write>> {
        let swap = Write::Swap {
            shelf: SCHEDULES,
            key: self.name.to_string(),
            expected,
            value: Some(self.encode()?),
        };
        let wake_up = self.next.map(|time| self.job().wake_at(time)).transpose()?;
        Ok([swap].into_iter().chain(self.job().rest()).chain(wake_up).collect())
    }

    fn deletion(&self) -> impl Iterator<Item = Write> + use<> {
        let job = self.job();
        let record = Write::Set { shelf: SCHEDULES, key: self.name.to_string(), value: None };
        job.rest().into_iter().chain(self.next.map(|time| job.cancel_wake_at(time))).chain([record])
    }
}

impl Toolbox {
    /// Has [workers](crate::Worker) call an action at the times of `when`. Each call is a run, on the catalog as it is
    /// then. Times that are missed while no worker runs lead to a single run, as soon as a worker starts.
    pub async fn add_schedule(
        &self,
        name: ScheduleName,
        when: Timetable,
        action: &str,
        input: Input,
        loadout: Option<LoadoutName>,
    ) -> Result<Schedule> {
        let view = self.prepare(loadout.clone().into()).await?;
        let action = view.check(action, input.clone()).await?;
        let next = when.next_after(Timestamp::now())?;
        let (input, workplace) = (input.to_json(), view.workplace());
        let schedule = Schedule { name, when, action, input, loadout, next, last_run: None, workplace };
        if !self.0.records.try_write(schedule.saving(None)?).await? {
            let message = format!("there is a schedule `{}` already", schedule.name);
            return Err(Error::new(ErrorCode::NameClash, message)
                .with_hint("remove that first, or choose another name"));
        }
        Ok(schedule)
    }

    /// All schedules, by name.
    pub async fn schedules(&self) -> Result<Vec<Schedule>> {
        all(&self.0.records).await
    }

    /// Deletes a schedule. The runs that it has begun go on.
    pub async fn remove_schedule(&self, name: &ScheduleName) -> Result<Schedule> {
        let schedule = find(&self.0.records, name).await?.ok_or_else(|| {
            Error::new(ErrorCode::UnknownSchedule, format!("there is no schedule `{name}`"))
                .with_remedy(Remedy::ListSchedules)
        })?;
        self.0.records.write(schedule.deletion().collect()).await.map(|()| schedule)
    }

    /// Starts a schedule's run, if its time has come.
    pub(crate) async fn start_scheduled_run(&self, name: &ScheduleName) -> Result<()> {
        let Some(text) = self.0.records.get(SCHEDULES, name.as_str()).await? else { return Ok(()) };
        let (mut schedule, now) = (Schedule::decode(&text)?, Timestamp::now());
        let Some(due) = schedule.next.filter(|time| *time <= now) else { return Ok(()) };
        let view = self.prepare(schedule.loadout.clone().into()).await?;
        if let Some(folder) =
            schedule.workplace.folder.as_ref().filter(|_| !view.works_as_in(&schedule.workplace))
        {
            let message =
                format!("its tools run in {}, and this machine has no such folder", folder.display());
            return Err(Error::new(ErrorCode::Io, message)
                .with_hint("bring the folder back, or add the schedule anew"));
        }
        let who: Arc<str> = schedule.job().to_string().into();
        let request =
            CallRequest::new(schedule.action.as_str(), Input::parse(&schedule.input, self.limits())?)
                .with_caller(Background::caller(self, who))
                .with_key(format!("schedule-{name}-{}", due.as_second()).parse()?);
        (schedule.next, schedule.last_run) =
            (schedule.when.next_after(now)?, Some(view.start_run(request).await?.id));
        let writes = schedule.saving(Some(text))?.into_iter().chain([schedule.job().cancel_wake_at(due)]);
        // A conflict means that the schedule was removed, its tool was renamed, or another worker has moved it on.
        self.0.records.try_write(writes.collect()).await.map(drop)
    }
}

pub(crate) async fn find(records: &Records, name: &ScheduleName) -> Result<Option<Schedule>> {
    records.read(SCHEDULES, name.as_str()).await
}

async fn all(records: &Records) -> Result<Vec<Schedule>> {
    Ok(records.under(SCHEDULES, "").await?.into_iter().map(|(_, schedule)| schedule).collect())
}

/// The writes that delete the schedules of loadouts that are gone, and a warning for each.
pub(crate) async fn deletions(
    records: &Records,
    loadouts: &[LoadoutName],
) -> Result<(Vec<Write>, Vec<Warning>)> {
    let mut gone = if loadouts.is_empty() { Vec::new() } else { all(records).await? };
    gone.retain(|it| it.loadout.as_ref().is_some_and(|name| loadouts.contains(name)));
    let warning = |it: &Schedule| {
        Warning::new(format!(
            "the schedule `{}` has ended with its loadout; it called `{}` at `{}`",
            it.name,
            it.action,
            it.when.cron()
        ))
    };
    Ok((gone.iter().flat_map(Schedule::deletion).collect(), gone.iter().map(warning).collect()))
}

/// The writes that have the schedules of a renamed tool call it by its new id.
pub(crate) async fn transfers(records: &Records, from: &ToolId, to: &ToolId) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    for mut schedule in all(records).await?.into_iter().filter(|it| it.action.tool() == from) {
        schedule.action = format!("{to}.{}", schedule.action.name()).parse()?;
        writes.push(Write::Set {
            shelf: SCHEDULES,
            key: schedule.name.to_string(),
            value: Some(schedule.encode()?),
        });
        writes.extend(schedule.next.map(|time| schedule.job().wake_at(time)).transpose()?);
    }
    Ok(writes)
}
