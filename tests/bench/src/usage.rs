//! The processor time and memory of a gateway, on Linux. Its helper processes count; the
//! upstreams that it starts do not.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) processor: Duration,
    pub(crate) resident_bytes: u64,
    /// The part of that which is not pages of files, and so is not shared with other processes.
    pub(crate) private_bytes: u64,
    /// The resident memory, with each shared page divided among the processes that have it.
    pub(crate) proportional_bytes: u64,
    pub(crate) peak_bytes: u64,
}

impl Usage {
    pub(crate) fn of(gateway: u32) -> Result<Self> {
        let ids = process_ids()?;
        let helpers = ids.filter(|&id| parent(id) == Some(gateway) && !is_upstream(id));
        let mut total = Self::of_one(gateway).context("the gateway has ended")?;
        for helper in helpers.filter_map(Self::of_one) {
            total.processor += helper.processor;
            total.resident_bytes += helper.resident_bytes;
            total.private_bytes += helper.private_bytes;
            total.proportional_bytes += helper.proportional_bytes;
            total.peak_bytes += helper.peak_bytes;
        }
        Ok(total)
    }

    fn of_one(id: u32) -> Option<Self> {
        let read = |name: &str| fs::read_to_string(format!("/proc/{id}/{name}")).ok();
        let status = read("status")? + &read("smaps_rollup")?;
        let bytes = |key| Some(value_of(&status, key)?.strip_suffix(" kB")?.parse::<u64>().ok()? * 1024);
        Some(Self {
            processor: processor_time(id)?,
            resident_bytes: bytes("VmRSS")?,
            private_bytes: bytes("RssAnon")?,
            proportional_bytes: bytes("Pss")?,
            peak_bytes: bytes("VmHWM")?,
        })
    }
}

/// The value in the first line that reads `key: value`.
pub(crate) fn value_of<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.find(|(found, _)| found.trim() == key).map(|(_, value)| value.trim())
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "`/proc` counts only in hundredths of a second")]
fn processor_time(id: u32) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec::default());
    // SAFETY: each call writes only to the local that it is given.
    let read = unsafe {
        libc::clock_getcpuclockid(id.cast_signed(), &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    read.then_some(Duration::new(time.tv_sec.try_into().ok()?, time.tv_nsec.try_into().ok()?))
}

#[cfg(not(target_os = "linux"))]
fn processor_time(_: u32) -> Option<Duration> {
    None
}

fn process_ids() -> Result<impl Iterator<Item = u32>> {
    let entries = fs::read_dir("/proc").context("processor time and memory are measured only on Linux")?;
    Ok(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()))
}

fn parent(id: u32) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

fn is_upstream(id: u32) -> bool {
    let words = fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
    words.split('\0').nth(1) == Some("upstream")
}

/// The memory, as PSS, of these processes and of all their descendants, upstreams included.
pub(crate) fn proportional_bytes_under(roots: &[u32]) -> Result<u64> {
    let ids = process_ids()?;
    let is_under =
        |id: &u32| std::iter::successors(Some(*id), |id| parent(*id)).any(|id| roots.contains(&id));
    Ok(ids.filter(is_under).filter_map(Usage::of_one).map(|usage| usage.proportional_bytes).sum())
}
