//! The flags that name secrets.

use kitbag::SecretName;

use crate::failure::parsed;

/// The `--secret-*` flags. Their values are read in the order of the flags, which clap's derive forgets.
pub(super) struct SecretFlags {
    pub(super) env: Vec<SecretName>,
    pub(super) headers: Vec<SecretName>,
    pub(super) query: Vec<SecretName>,
    pub(super) in_order: Vec<SecretName>,
}

const SECRET_FLAGS: [(&str, &str); 3] = [
    (
        "secret-env",
        "An environment variable with a secret value, which is prompted for or read from a line of stdin",
    ),
    ("secret-header", "An HTTP header with a secret value, which is read in the same way"),
    ("secret-query", "A query parameter with a secret value, which is read in the same way"),
];

impl clap::Args for SecretFlags {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(SECRET_FLAGS.map(|(flag, help)| {
            clap::Arg::new(flag)
                .long(flag)
                .value_name("NAME")
                .help(help)
                .action(clap::ArgAction::Append)
                .value_parser(parsed::<SecretName>)
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SecretFlags {
    fn from_arg_matches(matches: &clap::ArgMatches) -> Result<Self, clap::Error> {
        let names = |flag| matches.get_many::<SecretName>(flag).into_iter().flatten().cloned();
        let placed = |(flag, _)| matches.indices_of(flag).into_iter().flatten().zip(names(flag));
        let mut in_order: Vec<_> = SECRET_FLAGS.into_iter().flat_map(placed).collect();
        in_order.sort();
        let [env, headers, query] = SECRET_FLAGS.map(|(flag, _)| names(flag).collect());
        Ok(Self { env, headers, query, in_order: in_order.into_iter().map(|(_, name)| name).collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &clap::ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
