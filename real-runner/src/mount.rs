//! What file system a folder is on, with Lustre's lock mode and layout. It needs no Lustre headers.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use anyhow::{Context, Result};
use itertools::Itertools;
use rankcheck_model::profile::{FileSystem, Locks};
use serde::{Deserialize, Serialize};

/// The mount that holds a folder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mount {
    /// Where it is mounted.
    pub point: PathBuf,
    /// Its type in the mount table, such as `ext4`.
    pub name: String,
    /// Its type in the model.
    pub filesystem: FileSystem,
    /// What its options say about locks.
    pub locks: Locks,
    /// On Lustre: the folder's own plain layout, if it has one.
    pub layout: Option<Layout>,
}

/// How Lustre stripes a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The size of a stripe in bytes.
    pub stripe_size: u32,
    /// Over how many targets the stripes go.
    pub stripe_count: u16,
}

impl Mount {
    /// The mount that holds `folder`.
    pub fn of(folder: &Path) -> Result<Self> {
        let folder =
            folder.canonicalize().with_context(|| format!("cannot use {}", folder.display()))?;
        let table = fs::read("/proc/self/mounts").context("cannot read the mount table")?;
        let mount = Self::in_table(&String::from_utf8_lossy(&table), &folder);
        let mount = mount.with_context(|| format!("no mount holds {}", folder.display()))?;
        Ok(Self { layout: Layout::of(&folder), ..mount })
    }

    pub(crate) fn in_table(table: &str, folder: &Path) -> Option<Self> {
        let rows = table.lines().filter_map(|line| {
            let (_, point, name, options) = line.split(' ').next_tuple()?;
            let point = PathBuf::from(point.replace("\\040", " "));
            folder.starts_with(&point).then_some((point, name, options))
        });
        // Of equal mount points the last is taken, which hides the others.
        let (point, name, options) = rows.max_by_key(|(point, ..)| point.as_os_str().len())?;
        let has = |option| options.split(',').contains(&option);
        let (filesystem, locks) = match name {
            "lustre" if has("localflock") => (FileSystem::Lustre, Locks::NodeLocal),
            "lustre" if has("flock") => (FileSystem::Lustre, Locks::Coherent),
            "lustre" => (FileSystem::Lustre, Locks::Unsupported),
            "nfs" | "nfs4" if has("nolock") || has("local_lock=all") || has("local_lock=posix") => {
                (FileSystem::Nfs, Locks::NodeLocal)
            }
            "nfs" | "nfs4" => (FileSystem::Nfs, Locks::Coherent),
            _ => (FileSystem::Local, Locks::Coherent),
        };
        Some(Self { point, name: name.into(), filesystem, locks, layout: None })
    }
}

/// The mount option that gives `locks`.
pub(crate) fn option(filesystem: FileSystem, locks: Locks) -> &'static str {
    match (filesystem, locks) {
        (FileSystem::Lustre, Locks::NodeLocal) => "localflock",
        (FileSystem::Lustre, Locks::Unsupported) => "noflock",
        (FileSystem::Lustre, _) => "flock",
        (_, Locks::NodeLocal) => "nolock",
        (_, Locks::Unsupported) => "no lock support",
        _ => "working locks",
    }
}

/// Such as "ext4" or "lustre (flock, 2 x 65536)".
impl fmt::Display for Mount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.filesystem != FileSystem::Lustre && self.locks != Locks::NodeLocal {
            return f.write_str(&self.name);
        }
        let locks = option(self.filesystem, self.locks);
        let layout = self.layout.map(|layout| format!(", {layout}")).unwrap_or_default();
        write!(f, "{} ({locks}{layout})", self.name)
    }
}

/// The attribute that holds a `struct lov_user_md_v1`, in little-endian order.
const ATTRIBUTE: &str = "lustre.lov";
const PLAIN_MAGIC: [u8; 4] = 0x0BD1_0BD0_u32.to_le_bytes();

impl Layout {
    /// The plain layout of a file or folder on Lustre.
    pub fn of(path: &Path) -> Option<Self> {
        let mut value = vec![0; 1 << 16];
        let length = rustix::fs::getxattr(path, ATTRIBUTE, &mut value[..]).ok()?;
        Self::decode(&value[..length])
    }

    /// Makes this the layout of new files in `folder`, as `lfs setstripe` does.
    pub fn apply(self, folder: &Path) -> std::io::Result<()> {
        Ok(rustix::fs::setxattr(
            folder,
            ATTRIBUTE,
            &self.encode(),
            rustix::fs::XattrFlags::empty(),
        )?)
    }

    fn decode(value: &[u8]) -> Option<Self> {
        value.starts_with(&PLAIN_MAGIC).then_some(Self {
            stripe_size: u32::from_le_bytes(*value.get(24..)?.first_chunk()?),
            stripe_count: u16::from_le_bytes(*value.get(28..)?.first_chunk()?),
        })
    }

    fn encode(self) -> Vec<u8> {
        let (raid0, object, any_target) = (1_u32.to_le_bytes(), [0; 16], [0xff; 2]);
        let (size, count) = (self.stripe_size.to_le_bytes(), self.stripe_count.to_le_bytes());
        [&PLAIN_MAGIC[..], &raid0, &object, &size, &count, &any_target].concat()
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} x {}", self.stripe_count, self.stripe_size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_mode_is_a_whole_word_of_the_innermost_mount() {
        let table = "/dev/sda / ext4 rw 0 0\n\
                     a@tcp:/fs /mnt/a lustre rw,flock,nolock 0 0\n\
                     a@tcp:/fs /mnt/a\\040b lustre rw,localflock,nolock 0 0\n\
                     a@tcp:/fs /mnt/ab lustre rw,noflock 0 0\n";
        let mount = |folder| Mount::in_table(table, Path::new(folder)).unwrap().to_string();
        assert_eq!(mount("/mnt/a/run"), "lustre (flock)");
        assert_eq!(mount("/mnt/a b"), "lustre (localflock)");
        assert_eq!(mount("/mnt/ab/run"), "lustre (noflock)");
        assert_eq!(mount("/mnt/abc"), "ext4");
    }

    #[test]
    fn a_layout_is_coded_as_lustre_codes_it() {
        let words = [0xd00b_d10b_u32, 0x0100_0000, 0, 0, 0, 0, 0x0000_0100, 0x0200_ffff];
        let attribute = words.map(u32::to_be_bytes).concat();
        let layout = Layout { stripe_size: 65536, stripe_count: 2 };
        assert_eq!(Layout::decode(&attribute), Some(layout));
        assert_eq!(layout.encode(), attribute);
        assert_eq!(Layout::decode(&attribute[..26]), None);
    }
}
