//! The wrapped calls of HDF5. A call that is not here and communicates is noticed by its MPI calls.

use super::error_printer;
use super::ids::*;
use super::lists::*;
use super::spaces::{extent, new_extent, raw_chunk};
use super::values::{attribute_value, datatype, many_datasets, one_dataset};
use crate::call::{Call, flags, past, skip};
use crate::format::Key;
use crate::mpi::{comm, info, new_comm};
use crate::paths::library_path;

macro_rules! hdf5 {
    ($name:ident, $family:ident, $manner:ident, $arguments:expr) => {
        export!(stringify!($name), $family, Hdf5, $manner, $arguments);
    };
}

/// An `hbool_t`.
fn switch(call: &mut Call) {
    let on = call.take().0 as u8 != 0;
    call.fields.int(Key::Flags, on);
}

/// The next argument is described twice.
fn again(call: &mut Call) {
    call.at -= 1;
}

table! { hdf5, Plain;
    H5close();
    H5Eset_auto1(error_printer);
    H5Eset_auto2(skip, error_printer);
    H5Pset_fapl_mpio | H5Pset_mpi_params (promoted, comm, info);
    H5Pget_fapl_mpio | H5Pget_mpi_params (id, new_comm);
    H5Pcopy(watched, makes);
    H5Pclose(watched_closed);

    H5Fcreate | H5Fcreate_async (library_path, flags, file_creation, file_access, makes);
    H5Fopen | H5Fopen_async (library_path, flags, file_access, makes);
    H5Fis_accessible(library_path, file_access);
    H5Fis_hdf5: H5Fis_accessible(library_path);
    H5Fdelete(library_path, file_access);
    H5Freopen | H5Freopen_async (id, makes);
    H5Fget_access_plist(id, makes);
    H5Fset_mpi_atomicity(id, switch);
    H5Fset_mdc_config(id, cache_config);
    H5Fflush | H5Fflush_async | H5Dflush | H5Gflush | H5Oflush | H5Oflush_async | H5Tflush (id);
    H5Fclose | H5Fclose_async (closed);
    H5Iget_file_id(id, makes);
    H5Iinc_ref(watched);
    H5Idec_ref(watched_closed);

    H5Gcreate1: H5Gcreate(id, name, makes);
    H5Gcreate2 | H5Gcreate_async: H5Gcreate(id, name, link_creation, group_creation, access, makes);
    H5Gcreate_anon: H5Gcreate(id, group_creation, access, makes);
    H5Gopen1: H5Gopen(id, name, makes);
    H5Gopen2 | H5Gopen_async: H5Gopen(id, name, access, makes);
    H5Gclose | H5Gclose_async (closed);

    H5Dcreate1: H5Dcreate(id, name, datatype, extent, dataset_creation, makes);
    H5Dcreate2 | H5Dcreate_async:
        H5Dcreate(id, name, datatype, extent, link_creation, dataset_creation, makes);
    H5Dcreate_anon: H5Dcreate(id, datatype, extent, dataset_creation, makes);
    H5Dopen1: H5Dopen(id, name, opens);
    H5Dopen2 | H5Dopen_async: H5Dopen(id, name, access, opens);
    H5Dset_extent | H5Dset_extent_async (new_extent);
    H5Dextend(new_extent);
    H5Dread | H5Dread_async (one_dataset::<false>, transfer);
    H5Dwrite | H5Dwrite_async (one_dataset::<true>, transfer);
    H5Dread_multi | H5Dread_multi_async (many_datasets::<false>, transfer);
    H5Dwrite_multi | H5Dwrite_multi_async (many_datasets::<true>, transfer);
    H5Dwrite_chunk: H5Dwrite(raw_chunk::<3>);
    H5Dread_chunk | H5Dread_chunk1 | H5Dread_chunk2: H5Dread(raw_chunk::<2>);
    H5Dclose | H5Dclose_async (closed);

    H5Acreate1 | H5Acreate2 | H5Acreate_async: H5Acreate(id, name, datatype, extent, makes);
    H5Acreate_by_name | H5Acreate_by_name_async: H5Acreate(id, object, name, datatype, extent, makes);
    H5Aopen | H5Aopen_async | H5Aopen_name (id, name, makes);
    H5Aopen_by_name | H5Aopen_by_name_async: H5Aopen(id, object, name, makes);
    H5Aopen_idx: H5Aopen(id, opens_attribute);
    H5Aopen_by_idx | H5Aopen_by_idx_async: H5Aopen(id, object, opens_attribute);
    H5Aexists | H5Aexists_async (id, name);
    H5Aexists_by_name | H5Aexists_by_name_async: H5Aexists(id, object, name);
    H5Awrite | H5Awrite_async (attribute_value);
    H5Aread | H5Aread_async (id);
    H5Arename | H5Arename_async (id, name, to);
    H5Arename_by_name | H5Arename_by_name_async: H5Arename(id, object, name, to);
    H5Adelete(id, name);
    H5Adelete_by_name: H5Adelete(id, object, name);
    H5Adelete_by_idx: H5Adelete(id, object, indexed_name::<true>);
    H5Aclose | H5Aclose_async (closed);

    H5Lcreate_hard | H5Lcreate_hard_async | H5Lcopy (id, name, to_id, to, link_creation);
    H5Olink: H5Lcreate_hard(id, to_id, to, link_creation);
    H5Lcreate_soft | H5Lcreate_soft_async (name, id, to, link_creation);
    H5Lcreate_external: H5Lcreate_soft(object, name, id, to, link_creation);
    H5Glink(id, flags, name, to);
    H5Glink2: H5Glink(id, name, flags, to_id, to);
    H5Lmove(id, name, to_id, to, link_creation);
    H5Gmove: H5Lmove(id, name, to);
    H5Gmove2: H5Lmove(id, name, to_id, to);
    H5Ldelete | H5Ldelete_async (id, name, access);
    H5Gunlink: H5Ldelete(id, name);
    H5Ldelete_by_idx | H5Ldelete_by_idx_async: H5Ldelete(id, object, indexed_name::<false>);
    H5Lexists | H5Oexists_by_name (id, name, access);
    H5Lexists_async: H5Lexists(id, name, skip, access);

    H5Oopen | H5Oopen_async (id, name, access, opens);
    H5Oopen_by_idx | H5Oopen_by_idx_async: H5Oopen(id, opens_indexed);
    H5Oopen_by_addr | H5Oopen_by_token: H5Oopen(id, address, opens_unnamed);
    H5Rdereference1: H5Oopen(id, reference, opens_unnamed);
    H5Rdereference2: H5Oopen(id, access, reference, opens_unnamed);
    H5Ropen_object | H5Ropen_object_async: H5Oopen(referenced, opens_unnamed);
    H5Ropen_attr | H5Ropen_attr_async: H5Aopen(referenced, referenced_object, opens_attribute);
    H5Ocopy | H5Ocopy_async (id, name, to_id, to, skip, link_creation);
    H5Oset_comment(id, to);
    H5Oset_comment_by_name | H5Gset_comment: H5Oset_comment(id, name, to);
    H5Oincr_refcount | H5Odecr_refcount: H5Oset_comment(id);
    H5Oclose | H5Oclose_async (closed);

    H5Tcommit1: H5Tcommit(id, name, datatype, again, promoted);
    H5Tcommit2 | H5Tcommit_async: H5Tcommit(id, name, datatype, again, promoted, link_creation);
    H5Tcommit_anon: H5Tcommit(id, datatype, again, promoted);
    H5Topen1: H5Topen(id, name, makes);
    H5Topen2 | H5Topen_async: H5Topen(id, name, access, makes);
    H5Tclose | H5Tclose_async (watched_closed);

    H5Oget_info | H5Oget_info1 | H5Oget_info2 | H5Oget_info3 | H5Oget_native_info | H5Oget_comment
        | H5Gget_info | H5Gget_info_async | H5Gget_num_objs | H5Gget_objname_by_idx
        | H5Gget_objtype_by_idx | H5Aget_num_attrs (id);
    H5Oget_info_by_name | H5Oget_info_by_name1 | H5Gget_info_by_name | H5Gget_info_by_name_async
        | H5Lget_info | H5Lget_info1 | H5Lget_info2: H5Oget_info(id, name, skip, access);
    H5Oget_info_by_name2 | H5Oget_info_by_name3 | H5Oget_info_by_name_async
        | H5Oget_native_info_by_name | H5Oget_comment_by_name | H5Lget_val | H5Aget_info_by_name:
        H5Oget_info(id, name, past::<2>, access);
    H5Oget_info_by_idx | H5Oget_info_by_idx1 | H5Oget_info_by_idx2 | H5Oget_info_by_idx3
        | H5Oget_native_info_by_idx | H5Gget_info_by_idx | H5Gget_info_by_idx_async
        | H5Lget_info_by_idx | H5Lget_info_by_idx1 | H5Lget_info_by_idx2 | H5Lget_name_by_idx
        | H5Lget_val_by_idx | H5Aget_info_by_idx | H5Aget_name_by_idx | H5Gget_objinfo
        | H5Gget_linkval | H5Gget_comment: H5Oget_info(id, name);

    H5Iget_name | H5Gget_create_plist | H5Fget_create_plist | H5Fget_info1 | H5Fget_info2
        | H5Fget_freespace | H5Fget_filesize | H5Dget_storage_size | H5Dget_space_status
        | H5Dget_num_chunks | H5Dget_chunk_info | H5Dget_chunk_info_by_coord
        | H5Dget_chunk_storage_size | H5Rget_name | H5Rget_obj_type1 | H5Rget_obj_type2
        | H5Rget_region | H5Orefresh | H5Drefresh | H5Grefresh | H5Trefresh: lookup(id);
    H5Rcreate: lookup(new_reference, id, name);
    H5Rcreate_object | H5Rcreate_region | H5Rcreate_attr: lookup(id);

    H5Fmount | H5Funmount | H5Fstart_swmr_write | H5Fformat_convert | H5Dformat_convert
        | H5Fincrement_filesize | H5Lcreate_ud: unmodelled(id);
    H5Pset_fapl_subfiling | H5Pset_fapl_ioc: unmodelled();
}

table! { hdf5, OnReturn;
    H5Dget_type | H5Aget_type: stored_type(id, opens_if_stored);
}

table! { hdf5, CallsBack;
    H5Literate | H5Literate1 | H5Literate2 | H5Literate_async | H5Lvisit | H5Lvisit1 | H5Lvisit2
        | H5Ovisit | H5Ovisit1 | H5Ovisit2 | H5Ovisit3 | H5Aiterate1 | H5Aiterate2: H5Oget_info(id);
    H5Literate_by_name | H5Literate_by_name1 | H5Literate_by_name2 | H5Lvisit_by_name
        | H5Lvisit_by_name1 | H5Lvisit_by_name2 | H5Ovisit_by_name | H5Ovisit_by_name1
        | H5Ovisit_by_name2 | H5Ovisit_by_name3 | H5Aiterate_by_name | H5Giterate: H5Oget_info(id, name);
}
