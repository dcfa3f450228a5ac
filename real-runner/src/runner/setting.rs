//! How near a site comes to a profile's file system: what is real, what stands in, what is missing.

use anyhow::Result;
use rankcheck_model::Profile;
use rankcheck_model::profile::{Driver, FileSystem, Locks, MpiIo};

use super::Runner;
use crate::mount::{Layout, Mount, option};
use crate::stack::{Family, Launcher};
use crate::{Steering, rank_program};

/// The conditions under which a program really runs.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The profile that models them.
    pub profile: Profile,
    /// The real file system, and what stands in for another, such as "ext4 + stand-in for Lustre".
    pub filesystem: String,
    /// What the wanted profile has and these conditions lack.
    pub notes: Vec<String>,
    /// The striping of a real Lustre folder.
    pub(super) layout: Option<Layout>,
    /// The striping that the stand-in reports.
    pub(super) stand_in: Option<Layout>,
    injects_locks: bool,
    aggregators_everywhere: bool,
}

impl Setting {
    /// Whether a stand-in answers for Lustre. It has no group locks.
    pub fn stands_in(&self) -> bool {
        self.stand_in.is_some()
    }

    /// `steering`, with what it says about the file system replaced by what is needed here.
    pub(crate) fn adjust(&self, steering: &Steering) -> Steering {
        let Steering { locks, prefix, ignores_prefixes, .. } = Steering::for_profile(&self.profile);
        let (locks, aggregators_everywhere) =
            (locks.filter(|_| self.injects_locks), self.aggregators_everywhere);
        Steering { locks, prefix, ignores_prefixes, aggregators_everywhere, ..steering.clone() }
    }

    /// Intel MPI takes its NFS driver everywhere, unless it is told to look.
    pub(super) fn variables(&self, family: Family) -> Vec<(&'static str, &'static str)> {
        let forced = (self.profile.driver == Driver::Lustre).then_some("lustre");
        let forced = forced.into_iter().flat_map(|name| {
            [("I_MPI_FILESYSTEM_FORCE", name), ("I_MPI_EXTRA_FILESYSTEM_FORCE", name)]
        });
        let all =
            [("I_MPI_FILESYSTEM", "1"), ("I_MPI_EXTRA_FILESYSTEM", "1")].into_iter().chain(forced);
        all.filter(|_| family == Family::IntelMpi).collect()
    }
}

fn layout_of(profile: &Profile) -> Layout {
    let stripe_size = profile.stripe_size.try_into().unwrap_or(u32::MAX);
    Layout { stripe_size, stripe_count: profile.stripe_count.try_into().unwrap_or(u16::MAX) }
}

impl Runner {
    /// The conditions here that are nearest to `wanted`.
    pub fn setting(&self, wanted: &Profile) -> Result<Setting> {
        let mut setting = Setting {
            profile: self.stack.adapt(wanted),
            filesystem: self.mounts[0].to_string(),
            notes: Vec::new(),
            layout: None,
            stand_in: None,
            injects_locks: true,
            aggregators_everywhere: false,
        };
        match self.mounts[0].filesystem {
            FileSystem::Local => self.on_local_disk(&mut setting),
            _ => self.on_shared_mount(&mut setting)?,
        }
        let Profile { mpiio, driver, stripe_count, ranks_per_node, .. } = setting.profile;
        setting.aggregators_everywhere = (self.site.launcher == Launcher::Local
            && ranks_per_node == 1)
            && (mpiio == MpiIo::Romio && (driver != Driver::Lustre || stripe_count > 1));
        Ok(setting)
    }

    /// Whether all ranks run on this machine, and see the files through one mount.
    pub fn is_one_node(&self) -> bool {
        self.site.launcher == Launcher::Local && self.mounts.len() == 1
    }

    /// Keeps the Lustre driver in the profile only if the library has it.
    fn choose_driver(&self, setting: &mut Setting) {
        let look = || rank_program::has_lustre_driver(&self.stack, &self.program).unwrap_or(false);
        if setting.profile.driver == Driver::Lustre && !*self.has_lustre_driver.get_or_init(look) {
            setting.profile.driver = Driver::Ufs;
            setting.notes.push(format!(
                "this {} has no Lustre driver, and cannot show a fault of one",
                self.stack.family
            ));
        }
    }

    fn on_local_disk(&self, setting: &mut Setting) {
        self.choose_driver(setting);
        if setting.profile.driver == Driver::Lustre {
            let layout = layout_of(&setting.profile);
            setting.stand_in = Some(layout);
            setting.filesystem += &format!(" + stand-in for Lustre's ioctls ({layout})");
        } else if std::mem::replace(&mut setting.profile.filesystem, FileSystem::Local)
            == FileSystem::Nfs
        {
            setting
                .notes
                .push("a local disk has no NFS client caches, and cannot show stale data".into());
        }
        if Steering::for_profile(&setting.profile).locks.is_some_and(|locks| locks != Locks::Held) {
            setting.filesystem += " + injected lock answers";
        }
    }

    /// A real mount keeps its own lock mode. Only a foreign lock and a failing service are injected.
    fn on_shared_mount(&self, setting: &mut Setting) -> Result<()> {
        let (mount, wanted) = (&self.mounts[0], setting.profile.clone());
        let profile = &mut setting.profile;
        profile.filesystem = mount.filesystem;
        if wanted.filesystem != mount.filesystem && wanted.driver != Driver::Nfs {
            profile.driver =
                if mount.filesystem == FileSystem::Lustre { Driver::Lustre } else { Driver::Nfs };
        }
        let one_node = self.is_one_node();
        profile.ranks_per_node = wanted.ranks_per_node.max(u32::from(self.mounts.len() > 1));
        let mixed = self.mounts.iter().any(|other| other.locks == Locks::NodeLocal);
        let locks = if mixed { Locks::NodeLocal } else { mount.locks };
        setting.injects_locks =
            matches!(wanted.locks, Locks::Held | Locks::Silent | Locks::Failing)
                && locks != Locks::Unsupported;
        if !setting.injects_locks {
            profile.locks = locks;
            if locks != wanted.locks && wanted.locks != Locks::Coherent {
                let (has, needs) =
                    (option(mount.filesystem, locks), option(mount.filesystem, wanted.locks));
                setting.notes.push(format!(
                    "this mount has {has}, and cannot show a fault that needs {needs}"
                ));
            }
        }
        if one_node && (locks == Locks::NodeLocal || mount.filesystem == FileSystem::Nfs) {
            profile.ranks_per_node = 0;
            let cure = "give a second mount as another `--dir`, or a `--launcher` that spans nodes";
            setting.notes.push(format!(
                "all ranks share one client, which cannot show a fault between nodes; {cure}"
            ));
        }
        if mount.filesystem == FileSystem::Lustre {
            self.choose_driver(setting);
            let own = mount.layout.filter(|_| wanted.filesystem != FileSystem::Lustre);
            self.stripe(setting, own.unwrap_or(layout_of(&wanted)))?;
        }
        if self.mounts.len() > 1 {
            setting.filesystem += &format!(", {} mounts", self.mounts.len());
        }
        Ok(())
    }

    /// Asks Lustre what a new file gets under `wanted`: it refuses some sizes, and caps the count.
    fn stripe(&self, setting: &mut Setting, wanted: Layout) -> Result<()> {
        let trial = self.new_folder()?;
        setting.layout = wanted.apply(trial.path()).ok().map(|()| wanted);
        let file = tempfile::NamedTempFile::new_in(trial.path())?;
        let layout = Layout::of(file.path());
        if let Some(layout) = layout {
            (setting.profile.stripe_size, setting.profile.stripe_count) =
                (layout.stripe_size.into(), layout.stripe_count.into());
        }
        if layout != Some(wanted) {
            setting.notes.push(format!("this Lustre does not give the striping {wanted}, and cannot show a fault that needs it"));
        }
        setting.filesystem = Mount { layout, ..self.mounts[0].clone() }.to_string();
        Ok(())
    }
}
