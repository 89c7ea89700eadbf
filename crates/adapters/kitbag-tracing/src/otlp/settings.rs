//! Reads the standard `OTEL_*` variables: whether traces are on, and where they go.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{Url, parse_url};

/// OTLP's default for one batch.
const TIMEOUT: Duration = Duration::from_secs(10);
/// The default time for closing. It is short, since a person may be waiting for the command to exit.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Settings {
    pub(super) url: Url,
    pub(super) timeout: Duration,
    /// How long closing may take.
    pub(super) close_timeout: Duration,
}

impl Settings {
    pub(super) fn read(var: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let var =
            |name: &str| var(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let otlp = |setting: &str| {
            let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{setting}"));
            names.into_iter().find_map(|name| Some((var(&name)?, name)))
        };
        let names_otlp = |list: String| list.split(',').any(|it| it.trim().eq_ignore_ascii_case("otlp"));
        let is_on = !var("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"))
            && var("OTEL_TRACES_EXPORTER").is_none_or(names_otlp);
        let Some((endpoint, name)) = otlp("ENDPOINT").filter(|_| is_on) else { return Ok(None) };

        let mut url = parse_url(&endpoint)
            .map_err(|_| wrong(&name, "is not an `http` or `https` URL", "write it as `http://host:4318`"))?;
        if !name.contains("TRACES") {
            url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
        }
        if let Some((_, name)) = otlp("PROTOCOL").filter(|(it, _)| !it.eq_ignore_ascii_case("http/protobuf"))
        {
            let hint = "set it to `http/protobuf`, and name the collector's HTTP port, usually 4318";
            return Err(wrong(&name, "names a protocol that Kitbag does not send", hint));
        }
        let timeout = otlp("TIMEOUT").map(|(text, name)| {
            let millis = text.parse::<u32>().ok().filter(|&millis| millis > 0);
            let refusal =
                || wrong(&name, "is not a number of milliseconds above 0", "correct it, or unset it");
            millis.map(|millis| Duration::from_millis(millis.into())).ok_or_else(refusal)
        });
        let timeout = timeout.transpose()?;
        Ok(Some(Self {
            url,
            timeout: timeout.unwrap_or(TIMEOUT),
            close_timeout: timeout.unwrap_or(CLOSE_TIMEOUT),
        }))
    }
}

fn wrong(name: &str, fault: &str, hint: &str) -> Error {
    Error::new(ErrorCode::Usage, format!("{name} {fault}")).with_hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: (&str, &str) = ("OTEL_EXPORTER_OTLP_ENDPOINT", "http://localhost:1/base/");

    fn url(vars: &[(&str, &str)]) -> Result<Option<String>> {
        let var = |name: &str| vars.iter().find(|(own, _)| *own == name).map(|(_, it)| (*it).to_owned());
        Ok(Settings::read(var)?.map(|settings| settings.url.into()))
    }

    #[test]
    fn only_the_general_endpoint_gets_a_path() {
        assert_eq!(url(&[BASE]), Ok(Some("http://localhost:1/base/v1/traces".into())));
        let own = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", " http://localhost:2/spans\n");
        assert_eq!(url(&[BASE, own]), Ok(Some("http://localhost:2/spans".into())));
    }

    #[test]
    fn traces_are_off_without_an_endpoint_or_when_disabled() {
        assert_eq!(url(&[(BASE.0, ""), ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")]), Ok(None));
        assert_eq!(url(&[BASE, ("OTEL_SDK_DISABLED", "True")]), Ok(None));
        assert_eq!(url(&[BASE, ("OTEL_TRACES_EXPORTER", "none")]), Ok(None));
    }

    #[test]
    fn a_wrong_variable_is_named() {
        for wrong in [
            ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "localhost:4318"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "5s"),
        ] {
            assert!(
                url(&[BASE, wrong]).is_err_and(|error| error.message().starts_with(wrong.0)),
                "{wrong:?}"
            );
        }
    }
}
