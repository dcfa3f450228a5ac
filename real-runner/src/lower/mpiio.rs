//! MPI's file calls.

use anyhow::Result;
use rankcheck_model::call::HandleKind::MpiFile;
use rankcheck_model::call::{
    AccessForm, Amode, Call, Direction, Hints, Pointer, Timing, Whence, args,
};
use rankcheck_model::program::Step;

use super::ops::{address, array, flags, text};
use super::{Cursor, data, within_limit};
use crate::script::{Arg, Buffers, Variable};

fn amode(mode: Amode) -> &'static str {
    match mode {
        Amode::Rdonly => "MPI_MODE_RDONLY",
        Amode::Rdwr => "MPI_MODE_RDWR",
        Amode::Wronly => "MPI_MODE_WRONLY",
        Amode::Create => "MPI_MODE_CREATE",
        Amode::Excl => "MPI_MODE_EXCL",
        Amode::DeleteOnClose => "MPI_MODE_DELETE_ON_CLOSE",
        Amode::UniqueOpen => "MPI_MODE_UNIQUE_OPEN",
        Amode::Sequential => "MPI_MODE_SEQUENTIAL",
        Amode::Append => "MPI_MODE_APPEND",
    }
}

impl Cursor {
    /// Runs `body` with an info object that holds `hints`.
    pub(super) fn with_info(
        &mut self,
        hints: &Hints,
        opening: bool,
        body: impl FnOnce(&mut Self, Arg),
    ) {
        let mut hints = hints.0.clone();
        // A hint could name a place outside the replay's folder.
        hints.retain(|key, value| !key.is_empty() && !value.is_empty() && !value.contains('/'));
        if opening && self.shared.steering.aggregators_everywhere {
            hints.entry("cb_config_list".into()).or_insert("*:*".into());
        }
        if hints.is_empty() {
            return body(self, "MPI_INFO_NULL".into());
        }
        let info = Variable::new("MPI_Info", "info");
        self.op("MPI_Info_create", args![address(&info)]);
        for (key, value) in &hints {
            self.op("MPI_Info_set", args![&info, text(key), text(value)]);
        }
        body(self, (&info).into());
        self.op("MPI_Info_free", args![address(&info)]);
    }

    /// The buffer of a read or a write.
    pub(super) fn access_buffer(&mut self, direction: Direction, a: &args::Access) -> Result<Arg> {
        if direction == Direction::Write {
            return data(self.mark(a.value, a.digest), a.bytes);
        }
        self.block.buffers = Buffers::Report;
        data(0, a.bytes)
    }

    fn access(&mut self, step: &Step, form: AccessForm, a: &args::Access) -> Result<()> {
        let mut arguments = args![self.variables.value(a.file, MpiFile)];
        arguments.extend((form.pointer == Pointer::Explicit).then(|| a.offset.into()));
        arguments.extend(args![self.access_buffer(form.direction, a)?, a.bytes, "MPI_BYTE"]);
        match form.timing {
            Timing::Blocking => arguments.push("MPI_STATUS_IGNORE".into()),
            Timing::Nonblocking => arguments.push(self.request(step)),
            Timing::Split => self.block.buffers = Buffers::Keep,
        }
        self.own(step.call.name(), arguments);
        Ok(())
    }

    fn set_view(&mut self, a: &args::View) -> Result<()> {
        let [etype, blocks, tile] =
            ["etype", "blocks", "filetype"].map(|name| Variable::new("MPI_Datatype", name));
        let mut element = Arg::from("MPI_BYTE");
        if a.etype > 1 {
            self.op(
                "MPI_Type_contiguous",
                args![within_limit(a.etype)?, "MPI_BYTE", address(&etype)],
            );
            self.op("MPI_Type_commit", args![address(&etype)]);
            element = (&etype).into();
        }
        let mut filetype = element.clone();
        if let Some(pieces) = &a.blocks {
            let lengths = pieces
                .iter()
                .map(|&(_, length)| within_limit(length))
                .collect::<Result<Vec<_>>>()?;
            let offsets = array("MPI_Aint", pieces.iter().map(|&(offset, _)| offset));
            let made = if pieces.is_empty() { &tile } else { &blocks };
            self.op(
                "MPI_Type_create_hindexed",
                args![pieces.len(), array("int", lengths), offsets, "MPI_BYTE", address(made)],
            );
            if let Some(end) = pieces.iter().map(|(offset, length)| offset + length).max() {
                let extent = if a.extent > 0 { a.extent } else { end };
                self.op("MPI_Type_create_resized", args![&blocks, 0, extent, address(&tile)]);
            }
            self.op("MPI_Type_commit", args![address(&tile)]);
            filetype = (&tile).into();
        }
        let start = if a.current { "MPI_DISPLACEMENT_CURRENT".into() } else { Arg::from(a.disp) };
        let file = self.variables.value(a.file, MpiFile);
        self.with_info(&a.hints, false, |this, info| {
            this.own(
                "MPI_File_set_view",
                args![
                    file,
                    start,
                    element,
                    filetype,
                    text(if a.datarep.is_empty() { "native" } else { &a.datarep }),
                    info
                ],
            );
        });
        Ok(())
    }

    pub(super) fn mpiio(&mut self, step: &Step) -> Result<()> {
        let name = step.call.name();
        let file = |this: &Self, handle| this.variables.value(handle, MpiFile);
        let arguments = match &*step.call {
            Call::Access(form, a) => return self.access(step, *form, a),
            Call::MPI_File_set_view(a) => return self.set_view(a),
            Call::MPI_File_open(a) => {
                let mode = flags(a.mode.iter().map(|&mode| (true, amode(mode))));
                let (comm, path) = (self.comm(a.comm), self.library_path(&a.path));
                let made = address(&self.variables.make(step));
                self.with_info(&a.hints, true, |this, info| {
                    let info = if a.invalid_info { "INVALID_INFO".into() } else { info };
                    this.own(name, args![comm, path, mode, info, made]);
                });
                return Ok(());
            }
            Call::MPI_File_set_info(a) => {
                let file = file(self, a.file);
                self.with_info(&a.hints, false, |this, info| _ = this.own(name, args![file, info]));
                return Ok(());
            }
            // ROMIO and OMPIO have moved the data by now, and do not look at the buffer.
            Call::SplitEnd(_, a) => args![file(self, a.file), data(0, 0)?, "MPI_STATUS_IGNORE"],
            Call::MPI_File_close(a) => args![self.variables.address(a.file, MpiFile)],
            Call::MPI_File_delete(a) => args![self.library_path(&a.path), "MPI_INFO_NULL"],
            Call::MPI_File_set_size(a) => args![file(self, a.file), a.size],
            Call::MPI_File_preallocate(a) => {
                within_limit(a.size.max(0) as u64)?;
                args![file(self, a.file), a.size]
            }
            Call::MPI_File_get_size(a) | Call::MPI_File_get_position_shared(a) => {
                args![file(self, a.file), self.answer_in("MPI_Offset", "offset")]
            }
            Call::MPI_File_sync(a) => args![file(self, a.file)],
            Call::MPI_File_set_atomicity(a) => args![file(self, a.file), a.flag],
            Call::MPI_File_seek(a) | Call::MPI_File_seek_shared(a) => {
                let whence = match a.whence {
                    Whence::Set => "MPI_SEEK_SET",
                    Whence::Cur => "MPI_SEEK_CUR",
                    Whence::End => "MPI_SEEK_END",
                };
                args![file(self, a.file), a.offset, whence]
            }
            _ => anyhow::bail!("it has no lowering"),
        };
        self.own(name, arguments);
        Ok(())
    }
}
