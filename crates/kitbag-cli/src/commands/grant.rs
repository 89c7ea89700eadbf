//! `kitbag grant` and `kitbag person`: who may sign in to the team server, and who has.

use kitbag::{AccessGrant, Error, ErrorCode, Grantee, LoadoutName, Manager, Person, Remedy, Result, Role};
use serde_json::json;

use super::edit::manager;
use crate::{
    context::Context,
    failure::{Failure, parsed, usage},
    output, table,
};

#[derive(clap::Subcommand)]
pub(crate) enum GrantCommand {
    /// Give a group or a person a loadout, or make them admins
    Add(GrantArgs),
    /// List the grants
    List,
    /// Remove a grant, or without --loadout and --admin all grants of a group or person. Running servers apply this at once
    Remove(GrantArgs),
}

#[derive(clap::Args)]
pub(crate) struct GrantArgs {
    /// group:NAME, as the identity provider names the group, or user:ADDRESS, an email address that the provider has verified
    #[arg(value_name = "WHO", value_parser = parsed::<Grantee>)]
    to: Grantee,
    #[command(flatten)]
    role: RoleArgs,
}

impl GrantArgs {
    fn grant(&self) -> Option<AccessGrant> {
        self.role.get().map(|role| AccessGrant::new(self.to.clone(), &role))
    }
}

/// The role of a grant or a token.
#[derive(clap::Args)]
pub(super) struct RoleArgs {
    /// Access to the actions that this loadout grants
    #[arg(long, short, value_name = "NAME", value_parser = parsed::<LoadoutName>, conflicts_with = "admin")]
    loadout: Option<LoadoutName>,
    /// Admin access: manage the owner's catalog, and call all its actions
    #[arg(long)]
    admin: bool,
}

impl RoleArgs {
    pub(super) fn get(&self) -> Option<Role> {
        self.loadout.clone().map(Role::Loadout).or(self.admin.then_some(Role::Admin))
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum PersonCommand {
    /// List the people who have signed in, with what they are granted
    List,
    /// Block a person regardless of their grants, end their sign-ins, and delete their connected accounts
    Remove(PersonArgs),
    /// Let a person who was removed sign in again
    Restore(PersonArgs),
}

#[derive(clap::Args)]
pub(crate) struct PersonArgs {
    /// The person's name or id, as `person list` shows it
    name: String,
}

async fn own_manager(context: &Context) -> Result<Manager, Failure> {
    if context.file.is_some() {
        return Err(usage(
            "nobody signs in to a toolbox file",
            "leave `--file` out, and bring it in with `apply`",
        )
        .into());
    }
    Ok(manager(context.own_toolbox().await?))
}

pub(crate) async fn grant(command: GrantCommand, context: &Context) -> Result<(), Failure> {
    let manager = own_manager(context).await?;
    match command {
        GrantCommand::Add(args) => {
            let grant = args
                .grant()
                .ok_or_else(|| usage("the grant has no role", "add `--loadout NAME` or `--admin`"))?;
            let remark = if manager.add_grant(&grant).await? { "" } else { " (no change)" };
            output::note(format_args!("Granted {} to {}{remark}", grant.role(), grant.to));
            Ok(())
        }
        GrantCommand::Remove(args) => remove(&args, &manager, context).await,
        GrantCommand::List => match manager.grants().await? {
            grants if context.json => output::json(&json!({ "grants": grants })),
            grants if grants.is_empty() => {
                output::note("There is no grant, so nobody can sign in.");
                output::hint(format_args!(
                    "make one with `{}`",
                    context.command_line("grant add user:ADDRESS --admin")
                ));
                Ok(())
            }
            grants => table::print(
                ["to", "role"],
                grants.iter().map(|it| [it.to.to_string(), it.role().to_string()]),
            ),
        },
    }
}

async fn remove(args: &GrantArgs, manager: &Manager, context: &Context) -> Result<(), Failure> {
    let mut grants = manager.grants().await?;
    grants.retain(|grant| grant.to == args.to);
    let grants = args.grant().map_or(grants, |named| vec![named]);
    for grant in &grants {
        manager.remove_grant(grant).await?;
        output::note(format_args!("Took {} from {}", grant.role(), grant.to));
    }
    let is_still_in = |it: &Person| {
        matches!(args.to, Grantee::User(_)) && it.matches.contains(&args.to) && !it.roles.is_empty()
    };
    let left = manager.people().await?.into_iter().find(is_still_in);
    let shutting_out = left.as_ref().map(|it| {
        format!("shut them out with `{}`", context.command_line(&format!("person remove {}", it.id)))
    });
    if grants.is_empty() {
        let mut error = Error::new(ErrorCode::UnknownGrant, format!("`{}` has no grant", args.to))
            .with_remedy(Remedy::ListGrants);
        if let Some(hint) = shutting_out {
            error = error.with_hint(hint);
        }
        return Err(error.into());
    }
    if let Some((person, hint)) = left.zip(shutting_out) {
        output::warning(format_args!("{} still has {}", person.name, roles(&person)));
        output::hint(hint);
    }
    Ok(())
}

fn roles(person: &Person) -> String {
    match person.roles.iter().map(Role::to_string).collect::<Vec<_>>().join(", ") {
        _ if person.removed => "removed".to_owned(),
        roles if roles.is_empty() => "nothing".to_owned(),
        roles => roles,
    }
}

pub(crate) async fn person(command: PersonCommand, context: &Context) -> Result<(), Failure> {
    let manager = own_manager(context).await?;
    match command {
        PersonCommand::Remove(PersonArgs { name }) => {
            manager.remove_person(&name).await?;
            output::note(format_args!("Removed {name}, with their sign-ins and accounts"));
        }
        PersonCommand::Restore(PersonArgs { name }) => {
            manager.restore_person(&name).await?;
            output::note(format_args!("{name} can sign in again"));
        }
        PersonCommand::List => {
            let people = manager.people().await?;
            if context.json {
                return output::json(&json!({ "people": people }));
            }
            if people.is_empty() {
                output::note("Nobody has signed in.");
                return Ok(());
            }
            let cells = |it: &Person| {
                let confirmed =
                    it.confirmed.map_or_else(|| "has to sign in".to_owned(), |time| format!("{time:.0}"));
                let groups: Vec<_> = it
                    .matches
                    .iter()
                    .filter_map(|it| if let Grantee::Group(name) = it { Some(name.as_str()) } else { None })
                    .collect();
                [it.name.clone(), roles(it), confirmed, groups.join(", ")]
            };
            table::print(["name", "granted", "confirmed", "groups"], people.iter().map(cells))?;
        }
    }
    Ok(())
}
