//! This process's command line.

use clap::{
    Arg, CommandFactory, FromArgMatches, Parser, Subcommand,
    error::{ContextKind, ContextValue},
};

use super::{
    certs::Certs,
    check::Check,
    controller::ControllerFlags,
    doctor::Doctor,
    drain::{AwaitDrain, Drain, Interrupt},
    explain::Explain,
    flags::{CapacityFlags, ClusterFlags, RARE},
    program,
    restore::Restore,
    status::Status,
    variables::variable_of,
};

const EXAMPLES: &str = "\
Without a command, it runs as the controller. A flag beats its variable.

Examples:
  # See every managed Function, and why one has its ceiling
  autofission status -A
  autofission explain hello

  # See what the controller would write
  autofission --once --dry-run";

/// Lets Fission Functions borrow idle room. Each gets a ceiling from the cluster's capacity, in place of
/// its own MaxScale. Its base replicas stay, and its surplus ones drain and give way to other Pods.
#[derive(Parser)]
#[command(name = "autofission", after_help = EXAMPLES, max_term_width = 110)]
#[command(infer_long_args = true, args_override_self = true)]
pub struct Cli {
    /// Print the version
    #[arg(long, short = 'V')]
    pub version: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub controller: ControllerFlags,
    #[command(flatten)]
    pub capacity: CapacityFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}

#[derive(Subcommand)]
pub enum Command {
    Status(Status),
    Explain(Explain),
    Check(Check),
    Doctor(Doctor),
    Restore(Restore),
    Certs(Certs),
    Drain(Drain),
    #[command(hide = true)]
    AwaitDrain(AwaitDrain),
    #[command(hide = true)]
    Interrupt(Interrupt),
    /// Print completions for a shell
    #[command(after_help = "Example:\n  source <(autofission completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub fn from_process() -> Result<Self, clap::Error> {
        let command = Self::command().mut_args(allow_negative_value).mut_args(read_variable);
        let command = rare_flags_last(command).mut_subcommands(rare_flags_last);
        let command =
            name_examples(command).mut_subcommands(name_examples).bin_name(program::name());
        let matches = command.try_get_matches().map_err(name_variable)?;
        let mut cli = Self::from_arg_matches(&matches)?;
        cli.capacity.resolve_taint_flags(&matches);
        Ok(cli)
    }
}

/// Headings come in the order of their first flags, and `mut_arg` moves a flag to the end.
fn rare_flags_last(command: clap::Command) -> clap::Command {
    let rare = command.get_arguments().filter(|flag| flag.get_help_heading() == Some(RARE));
    let ids: Vec<_> = rare.map(|flag| flag.get_id().clone()).collect();
    ids.iter().fold(command, |command, id| command.mut_arg(id, |flag| flag))
}

fn name_examples(command: clap::Command) -> clap::Command {
    let Some(examples) = command.get_after_help().map(ToString::to_string) else { return command };
    command.after_help(examples.replace("autofission ", &format!("{} ", program::name())))
}

/// So that `-1` gets the flag's own message, and is not taken for another flag.
fn allow_negative_value(flag: Arg) -> Arg {
    if flag.get_action().takes_values() { flag.allow_negative_numbers(true) } else { flag }
}

fn read_variable(flag: Arg) -> Arg {
    let Some(name) = variable_of(&flag) else { return flag };
    // An empty variable counts as unset.
    if std::env::var_os(&name).is_some_and(|value| value.is_empty()) {
        return flag;
    }
    flag.env(name).hide_env_values(true)
}

/// clap names only the flag, which the user of a variable never typed.
fn name_variable(mut error: clap::Error) -> clap::Error {
    if let Some(source) = variable_at_fault(&error) {
        error.insert(ContextKind::InvalidArg, ContextValue::String(source));
    }
    error
}

/// `VARIABLE (--flag)`, if the invalid value came from a variable.
fn variable_at_fault(error: &clap::Error) -> Option<String> {
    let ContextValue::String(usage) = error.get(ContextKind::InvalidArg)? else { return None };
    let ContextValue::String(value) = error.get(ContextKind::InvalidValue)? else { return None };
    let long = usage.trim_start_matches('-').split(' ').next()?;
    let command = Cli::command();
    let flag = command.get_arguments().find(|flag| flag.get_long() == Some(long))?;
    let variable = variable_of(flag)?;
    if std::env::var_os(&variable)? != value.as_str() {
        return None;
    }
    Some(format!("{variable} (--{long})"))
}
