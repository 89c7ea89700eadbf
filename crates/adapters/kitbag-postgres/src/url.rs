//! A `postgres://` URL, read as libpq reads it.

use std::{fmt, path::PathBuf, str::FromStr, time::Duration};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{ExposeSecret, SecretString};
use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use crate::{connection::causes, tls::Trust};

const FORM: &str = "write it as postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=verify-full";
const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const STATEMENT_DEADLINE: Duration = Duration::from_secs(30);
const POOL_SIZE: usize = 8;

/// Where a database is, and how to reach it. Printing it, or an error about it, never shows the password.
///
/// Beside libpq's usual parameters it takes `pool_size`, and `statement_timeout` in milliseconds.
#[derive(Clone)]
pub struct PostgresUrl {
    pub(crate) config: Config,
    pub(crate) trust: Trust,
    pub(crate) pool_size: usize,
    pub(crate) connect_deadline: Duration,
    pub(crate) statement_deadline: Duration,
}

impl PostgresUrl {
    /// Uses `password` unless the URL has its own.
    #[must_use]
    pub fn or_password(mut self, password: &SecretString) -> Self {
        if self.config.get_password().is_none() {
            self.config.password(password.expose_secret());
        }
        self
    }
}

fn invalid(cause: impl fmt::Display, hint: &str) -> Error {
    Error::new(ErrorCode::Usage, format!("the PostgreSQL URL {cause}")).with_hint(hint)
}

fn count(name: &str, value: &str, most: u32) -> Result<u32> {
    value.parse().ok().filter(|number| (1..=most).contains(number)).ok_or_else(|| {
        invalid(format_args!("has a wrong `{name}`"), &format!("use a whole number from 1 to {most}"))
    })
}

impl FromStr for PostgresUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if !text.starts_with("postgres://") && !text.starts_with("postgresql://") {
            return Err(invalid("does not start with postgres://", FORM));
        }
        // If a password held a bare `@`, the rest of it would be taken for the host, and shown in messages.
        if text.matches('@').count() > 1 {
            return Err(invalid("has more than one `@`", "in a user or a password, write `@` as %40"));
        }
        let host = text.find('@').unwrap_or_default();
        let (base, query) = text.split_at(text[host..].find('?').map_or(text.len(), |at| host + at));

        let (mut mode, mut roots, mut passed_on) = (None, None, Vec::new());
        let (mut pool_size, mut statement_deadline) = (POOL_SIZE, STATEMENT_DEADLINE);
        for pair in query.trim_start_matches('?').split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) =
                pair.split_once('=').ok_or_else(|| invalid("has a parameter without `=`", FORM))?;
            let value = percent_decode_str(value).decode_utf8_lossy();
            match name {
                "sslmode" => mode = Some(value),
                "sslrootcert" => roots = Some(value),
                "pool_size" => pool_size = count(name, &value, 1000)? as usize,
                "statement_timeout" => {
                    statement_deadline = Duration::from_millis(count(name, &value, 3_600_000)?.into());
                }
                _ => passed_on.push(pair),
            }
        }
        let mut config: Config = format!("{base}?{}", passed_on.join("&"))
            .parse()
            .map_err(|error| invalid(format_args!("cannot be read: {}", causes(&error)), FORM))?;
        if config.get_hosts().is_empty() {
            return Err(invalid("names no host", FORM));
        }
        let (ssl_mode, trust) = security(mode.as_deref(), roots.as_deref())?;
        config.ssl_mode(ssl_mode);
        if config.get_application_name().is_none() {
            config.application_name("kitbag");
        }
        // A server that has vanished is noticed in half a minute, not in the usual two hours.
        if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
            config.keepalives_idle(Duration::from_secs(10));
            config.keepalives_interval(Duration::from_secs(5)).keepalives_retries(3);
        }
        let each = config.get_connect_timeout().copied().unwrap_or(CONNECT_DEADLINE);
        config.connect_timeout(each);
        let connect_deadline = each.saturating_mul(config.get_hosts().len() as u32);
        Ok(Self { config, trust, pool_size, connect_deadline, statement_deadline })
    }
}

fn security(mode: Option<&str>, roots: Option<&str>) -> Result<(SslMode, Trust)> {
    let file = |path, checks_name| Trust::File { path: PathBuf::from(path), checks_name };
    Ok(match (mode, roots) {
        (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
        (Some("verify-full"), None) | (Some("verify-full") | None, Some("system")) => {
            (SslMode::Require, Trust::System)
        }
        (_, Some("system")) => {
            return Err(invalid("has sslrootcert=system with a weak sslmode", "use sslmode=verify-full"));
        }
        (Some("verify-full"), Some(path)) => (SslMode::Require, file(path, true)),
        (Some("verify-ca" | "require"), Some(path)) => (SslMode::Require, file(path, false)),
        (Some("verify-ca"), None) => {
            return Err(invalid("has sslmode=verify-ca and no authority", "add sslrootcert=FILE"));
        }
        (Some("require"), None) => (SslMode::Require, Trust::Anyone),
        (Some("allow" | "prefer") | None, _) => {
            (SslMode::Prefer, roots.map_or(Trust::Anyone, |path| file(path, false)))
        }
        (Some(_), _) => {
            let hint = "use disable, allow, prefer, require, verify-ca or verify-full";
            return Err(invalid("has an unknown sslmode", hint));
        }
    })
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgres://")?;
        if let Some(user) = self.config.get_user() {
            write!(f, "{user}@")?;
        }
        let ports = self.config.get_ports();
        for (index, host) in self.config.get_hosts().iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "," })?;
            match host {
                Host::Tcp(name) if name.contains(':') => write!(f, "[{name}]")?,
                Host::Tcp(name) => f.write_str(name)?,
                #[cfg(unix)]
                Host::Unix(folder) => f.write_str(&folder.to_string_lossy().replace('/', "%2F"))?,
            }
            write!(f, ":{}", ports.get(index).or(ports.first()).unwrap_or(&5432))?;
        }
        write!(f, "/{}", self.config.get_dbname().unwrap_or_default())
    }
}

impl fmt::Debug for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
