//! Groups, stored datatypes, links and attributes.

use rankcheck_model::call::{Call, Datatype, Dims, Handle, HandleKind, Name, args};

use super::dataset::Dataset;
use super::{Session, named};
use crate::generate::dice::Dice;

pub(super) struct Object {
    /// From the root.
    pub path: Name,
    pub kind: HandleKind,
    /// The identifier that all members hold, and the kind of call that closes it.
    pub open: Option<(HandleKind, Handle)>,
    pub dataset: Option<Dataset>,
    attributes: Vec<Name>,
}

impl Object {
    fn opening(&self, file: Handle) -> Call {
        let call = match self.kind {
            HandleKind::Group => Call::H5Gopen,
            HandleKind::Dataset => Call::H5Dopen,
            _ => Call::H5Topen,
        };
        call(named(file, &self.path))
    }
}

impl Session<'_, '_> {
    /// An object that `wanted` picks. The newest is the likeliest.
    pub(super) fn any_object(
        &self,
        dice: &Dice,
        wanted: impl Fn(&Object) -> bool,
    ) -> Option<usize> {
        let mut found = (0..self.objects.len()).filter(|&object| wanted(&self.objects[object]));
        if dice.one_in(2) { found.next_back() } else { dice.any(found) }
    }

    /// The identifier of the file or of some object.
    pub(super) fn any_location(&mut self, dice: &Dice) -> Handle {
        let object = self.any_object(dice, |_| true).filter(|_| !dice.one_in(4));
        object.map_or(self.file, |object| self.identifier_of(dice, object))
    }

    /// Opens `object` on all members, unless it is open.
    pub(super) fn identifier_of(&mut self, dice: &Dice, object: usize) -> Handle {
        let object = &mut self.objects[object];
        let (kind, call) = match dice.one_in(3) {
            true => (HandleKind::Object, Call::H5Oopen(named(self.file, &object.path))),
            false => (object.kind, object.opening(self.file)),
        };
        object.open.get_or_insert_with(|| (kind, self.script.local(call))).1
    }

    pub(super) fn close_object(&mut self, object: usize) {
        if let Some((kind, handle)) = self.objects[object].open.take() {
            self.release(kind, handle);
        }
    }

    /// Creates an object in the root or in some group, by the call that `create` makes.
    pub(super) fn create(
        &mut self,
        dice: &Dice,
        stem: &str,
        create: impl FnOnce(args::Named) -> Call,
    ) -> usize {
        let mut a = named(self.file, &self.script.name(stem, ""));
        if dice.one_in(8) {
            (a.name, a.intermediate) =
                (format!("{}/{}", self.script.name("group", ""), a.name).into(), true);
        }
        let mut path = a.name.clone();
        let parent = self.any_object(dice, |object| object.kind == HandleKind::Group);
        if let Some(parent) = parent.filter(|_| dice.one_in(2)) {
            a.loc = self.identifier_of(dice, parent);
            path = format!("{}/{path}", self.objects[parent].path).into();
        }
        let call = create(a);
        let kind = call.spec().makes().expect("the call creates an object");
        let open = Some((kind, self.script.all(call)));
        self.objects.push(Object { path, kind, open, dataset: None, attributes: Vec::new() });
        self.objects.len() - 1
    }

    pub(super) fn create_object(&mut self, dice: &Dice) {
        for _ in 0..dice.pick([1, 1, 1, 5]) {
            let object = match dice.one_in(4) {
                true => self.create(dice, "type", Call::H5Tcommit),
                false => self.create(dice, "group", Call::H5Gcreate),
            };
            if dice.one_in(2) {
                self.close_object(object);
            }
        }
    }

    pub(super) fn change_link(&mut self, dice: &Dice) {
        let Some(index) = self.any_object(dice, |_| true) else { return self.create_object(dice) };
        let (Object { path, kind, .. }, loc) = (&self.objects[index], self.file);
        let (path, is_group, is_dataset) =
            (path.clone(), *kind == HandleKind::Group, *kind == HandleKind::Dataset);
        let to = self.script.name("link", "");
        let link = args::Link {
            loc,
            name: path.clone(),
            to_loc: loc,
            to: to.clone(),
            intermediate: false,
        };
        let call = match dice.below(6) {
            0 if !is_group => {
                self.objects[index].path = to;
                Call::H5Lmove(link)
            }
            1 if !is_group => {
                self.close_object(index);
                // Its space can be given to another dataset.
                self.fence();
                self.objects.remove(index);
                Call::H5Ldelete(named(loc, &path))
            }
            2 if !is_group && !is_dataset => Call::H5Ocopy(link),
            3 => Call::H5Oset_comment(named(loc, &path)),
            _ => dice.pick([Call::H5Lcreate_hard, Call::H5Lcreate_soft])(link),
        };
        self.script.all(call);
    }

    /// Reads metadata: on one member, unless such reads are collective.
    pub(super) fn query(&mut self, dice: &Dice) {
        let reader = dice.below(self.script.size());
        let everyone = self.access.coll_metadata_read || dice.one_in(2);
        let object = self.any_object(dice, |_| true).map(|object| &self.objects[object]);
        let mut run = |call: Call| {
            self.script.some(|member| (everyone || member == reader).then(|| call.clone()))
        };
        let Some(object) = object else {
            run(Call::H5Lexists(named(self.file, &"absent".into())));
            return;
        };
        let a = named(self.file, &object.path);
        match dice.below(3) {
            0 => run(Call::H5Lexists(a)),
            1 => run(Call::H5Oget_info(a)),
            _ => {
                let id = run(object.opening(self.file));
                run(Call::closing(object.kind, id))
            }
        };
    }

    pub(super) fn attribute(&mut self, dice: &Dice) {
        if self.objects.is_empty() && self.writable {
            self.create(dice, "group", Call::H5Gcreate);
        }
        let carrier = self.any_object(dice, |object| !object.attributes.is_empty());
        let Some(object) = carrier.or_else(|| self.any_object(dice, |_| true)) else { return };
        let loc = self.identifier_of(dice, object);
        let (script, names) = (&mut *self.script, &mut self.objects[object].attributes);
        let attribute =
            |name: &Name| args::Attribute { loc, name: name.clone(), ..Default::default() };
        let write = |attribute| {
            Call::H5Awrite(args::AttributeValue { attribute, value: dice.within(0..=9) })
        };
        if self.writable && (names.is_empty() || dice.one_in(4)) {
            let name = script.name("note", "");
            let dims = dice.pick([Dims::new(), Dims::from_slice(&[3]), Dims::from_slice(&[300])]);
            let datatype = dice.pick([Datatype::Int, Datatype::Double]);
            let id =
                script.all(Call::H5Acreate(args::Attribute { dims, datatype, ..attribute(&name) }));
            script.all(write(id));
            script.local(Call::H5Aclose(args::Id { id }));
            names.push(name);
        }
        let Some(index) = dice.any(0..names.len()) else { return };
        match dice.below(6) {
            0 => _ = script.local(Call::H5Aexists(attribute(&names[index]))),
            1 if self.writable => _ = script.all(Call::H5Adelete(attribute(&names.remove(index)))),
            2 if self.writable => {
                let to = script.name("note", "");
                let old = std::mem::replace(&mut names[index], to.clone());
                script.all(Call::H5Arename(args::Attribute { to, ..attribute(&old) }));
            }
            3 | 4 => {
                let id = script.local(Call::H5Aopen(attribute(&names[index])));
                match self.writable && dice.one_in(2) {
                    true => script.all(write(id)),
                    false => script.local(Call::H5Aread(args::Id { id })),
                };
                script.local(Call::H5Aclose(args::Id { id }));
            }
            _ => {}
        }
    }
}
