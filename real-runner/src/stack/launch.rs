//! The command that starts a job.

use std::process::Command;
use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};

use super::{Family, Stack};

/// How ranks are started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Launcher {
    /// By the stack's `mpiexec`, on this machine alone, over shared memory and loopback.
    #[default]
    Local,
    /// By a command such as `srun -N 2`. The rank count replaces `{ranks}`, or else follows as `-n`.
    Given(Vec<String>),
}

impl FromStr for Launcher {
    type Err = Error;
    fn from_str(line: &str) -> Result<Self> {
        let words = shlex::split(line).context("a quote is not closed")?;
        ensure!(!words.is_empty(), "the launcher's command is empty");
        Ok(Self::Given(words))
    }
}

impl Stack {
    /// A command that starts `ranks` ranks. The program and its arguments are still to be added.
    pub fn launch(&self, launcher: &Launcher, ranks: u32) -> Result<Command> {
        const RANKS: &str = "{ranks}";
        let ranks = ranks.to_string();
        let (mut command, words) = match launcher {
            Launcher::Local => (self.local_launcher()?, &[][..]),
            Launcher::Given(words) => {
                let (program, words) = words.split_first().context("no launcher is given")?;
                (self.command(program), words)
            }
        };
        command.args(words.iter().map(|word| word.replace(RANKS, &ranks)));
        if !words.iter().any(|word| word.contains(RANKS)) {
            command.args(["-n", &ranks]);
        }
        Ok(command)
    }

    /// `mpiexec`, set to run any number of ranks on this machine, as any user. The user's settings win.
    pub fn local_launcher(&self) -> Result<Command> {
        let missing = "no mpiexec is on the PATH; name a launcher, as in `--launcher srun`";
        let mut command = self.command(self.mpiexec.as_ref().context(missing)?);
        for (key, value) in self.local_settings().filter_map(|setting| setting.split_once('=')) {
            if std::env::var_os(key).is_none() && !self.env.contains_key(key) {
                command.env(key, value);
            }
        }
        Ok(command)
    }

    fn local_settings(&self) -> impl Iterator<Item = &'static str> {
        const LOOPBACK: &str = "FI_PROVIDER=tcp FI_TCP_IFACE=lo UCX_TLS=self,sm";
        const OPEN_MPI: &str = "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
            OMPI_MCA_pml=ob1 OMPI_MCA_mpi_yield_when_idle=1";
        let (common, own) = match self.family {
            Family::Mpich => {
                (LOOPBACK, "HYDRA_LAUNCHER=fork HYDRA_IFACE=lo MPIR_CVAR_ENABLE_HEAVY_YIELD=1")
            }
            // Over `shm` alone the tag limit is not the one that a cluster has.
            Family::IntelMpi => (
                LOOPBACK,
                "I_MPI_FABRICS=shm:ofi I_MPI_HYDRA_BOOTSTRAP=fork I_MPI_HYDRA_IFACE=lo I_MPI_PIN=0
                 I_MPI_THREAD_YIELD=2 I_MPI_SPIN_COUNT=1",
            ),
            Family::OpenMpi if self.mpi.0 < 5 => (
                OPEN_MPI,
                "OMPI_MCA_btl=self,vader OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
                 OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
                 OMPI_MCA_odls_base_sigkill_timeout=0 OMPI_MCA_btl_vader_single_copy_mechanism=none",
            ),
            // PRRTE 3 refuses to start if told to use loopback alone. With one node it has no peer.
            Family::OpenMpi => (
                OPEN_MPI,
                "OMPI_MCA_btl=self,sm PRTE_MCA_plm_ssh_agent=false
                 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
                 PRTE_MCA_hwloc_default_binding_policy=none",
            ),
        };
        common.split_whitespace().chain(own.split_whitespace())
    }
}
