/* HDF5: groups, links, attributes, datatypes and references. */
#include "hdf5_modes.h"

#define ON_RANK0(call) hid_t file = filled(path); if (rank == 0) call; H5Fclose(file)
#define ON_ALL(call) hid_t file = filled(path); call; H5Fclose(file)

static const char *own(const char *stem)
{
    static char name[64];
    sprintf(name, "%s%d", stem, rank);
    return name;
}

static hid_t string_type(size_t length)
{
    hid_t type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, length);
    return type;
}

MODE(delete_on_rank0, "collective-mismatch H5Ldelete") { ON_RANK0(H5Ldelete(file, "run/field", DEFAULT)); }
MODE(soft_link_on_rank0, "collective-mismatch H5Lcreate_soft") { ON_RANK0(H5Lcreate_soft("/run", file, "last", DEFAULT, DEFAULT)); }
MODE(external_link_on_rank0, "collective-mismatch H5Lcreate_external") { ON_RANK0(H5Lcreate_external("a.h5", "/", file, "a", DEFAULT, DEFAULT)); }
MODE(copy_on_rank0, "collective-mismatch H5Ocopy") { ON_RANK0(H5Ocopy(file, "run", file, "old", DEFAULT, DEFAULT)); }
MODE(comment_on_rank0, "collective-mismatch H5Oset_comment") { ON_RANK0(H5Oset_comment(file, "note")); }
MODE(rename_on_rank0, "collective-mismatch H5Arename") { ON_RANK0(H5Arename_by_name(file, "run", "step", "cycle", DEFAULT)); }
MODE(delete_by_index_on_rank0, "collective-mismatch H5Adelete") { ON_RANK0(H5Adelete_by_idx(file, "run", H5_INDEX_NAME, H5_ITER_INC, 0, DEFAULT)); }
MODE(link_target_per_rank, "argument-mismatch H5Lcreate_soft") { ON_ALL(H5Lcreate_soft(own("/part"), file, "last", DEFAULT, DEFAULT)); }
MODE(link_file_per_rank, "argument-mismatch H5Lcreate_external") { ON_ALL(H5Lcreate_external(own("part"), "/", file, "part", DEFAULT, DEFAULT)); }
MODE(move_per_rank, "argument-mismatch H5Lmove") { ON_ALL(H5Lmove(file, "run", file, own("run"), DEFAULT, DEFAULT)); }
MODE(group_per_rank, "argument-mismatch H5Gcreate") { ON_ALL(group(file, own("rank"))); }
MODE(comment_per_rank, "argument-mismatch H5Oset_comment") { ON_ALL(H5Oset_comment(file, own("by rank "))); }
MODE(attribute_name_per_rank, "argument-mismatch H5Acreate") { ON_ALL(attribute(file, own("count"), INT, &size)); }
MODE(attribute_type_per_rank, "argument-mismatch H5Acreate") { ON_ALL(attribute(file, "count", rank ? INT : H5T_NATIVE_UINT, &size)); }
MODE(string_length_per_rank, "argument-mismatch H5Acreate") { ON_ALL(attribute(file, "host", string_type(4 + rank), "node123")); }
MODE(string_per_rank, "argument-mismatch H5Awrite") { ON_ALL(attribute(file, "host", string_type(H5T_VARIABLE), &(const char *){own("node")})); }
MODE(groups_in_own_order, "collective-mismatch,argument-mismatch H5Gcreate") { ON_ALL((group(file, rank ? "a" : "b"), group(file, rank ? "b" : "a"))); }

/* Names that look like h5py's temporary ones, but last. */
#define DIGEST "0123456789abcdef0123456789abcde"
MODE(digest_name_per_rank, "argument-mismatch H5Acreate")
{
    hid_t file = create(path);
    attribute(file, own(DIGEST), INT, &size);
    H5Fflush(file, H5F_SCOPE_LOCAL);
    H5Arename(file, own(DIGEST), "count");
    H5Fclose(file);
}

MODE(digest_names_renamed, "clean")
{
    hid_t file = create(path);
    attribute(file, DIGEST "0", INT, &size), attribute(file, DIGEST "1", INT, &size);
    OK(H5Arename(file, DIGEST "0", "first"));
    OK(H5Arename(file, DIGEST "1", "second"));
    H5Fclose(file);
}

MODE(attribute_written_on_rank0, "collective-mismatch H5Awrite")
{
    hid_t file = filled(path), step = H5Aopen_by_name(file, "run", "step", DEFAULT, DEFAULT);
    if (rank == 0)
        H5Awrite(step, INT, &rank);
    H5Aclose(step);
    H5Fclose(file);
}

MODE(type_committed_on_rank0, "collective-mismatch H5Tcommit")
{
    hid_t file = filled(path), type = H5Tcopy(INT);
    if (rank == 0)
        H5Tcommit2(file, "index", type, DEFAULTS);
    H5Tclose(type);
    H5Fclose(file);
}

MODE(attribute_on_own_group, "argument-mismatch,collective-mismatch H5Acreate")
{
    hid_t file = create(path);
    group(file, "rank0"), group(file, "rank1"), group(file, "rank2");
    hid_t mine = H5Gopen2(file, own("rank"), DEFAULT);
    attribute(mine, "done", INT, &size);
    H5Gclose(mine);
    H5Fclose(file);
}

MODE(created_twice, "library-error H5Gcreate") { ON_ALL((H5Gcreate2(file, "run", DEFAULTS), group(file, "next"))); }
MODE(attribute_left_open, "library-error,unflushed-file H5Aopen") { ON_ALL(H5Aopen_by_name(file, "run", "step", DEFAULT, DEFAULT)); }

MODE(stored_type_left_open, "library-error,unflushed-file H5Dget_type")
{
    hid_t file = create(path), type = H5Tcopy(INT);
    H5Tcommit2(file, "index", type, DEFAULTS);
    hid_t set = shaped(file, "cells", type, 1, DIMS(6), NULL, DEFAULT);
    H5Tclose(type);
    H5Tget_size(H5Dget_type(set));
    finish(set, file);
}

MODE(stored_type, "clean")
{
    hid_t file = create(path), type = H5Tenum_create(INT);
    H5Tenum_insert(type, "solid", &size);
    H5Tcommit2(file, "phase", type, DEFAULTS);
    H5Tclose(type);
    type = H5Topen2(file, "phase", DEFAULT);
    hid_t set = shaped(file, "cells", type, 1, DIMS(6), NULL, DEFAULT);
    H5Tclose(type);
    type = H5Dget_type(set);
    attribute(type, "version", INT, &size);
    H5Tclose(type);
    finish(set, file);
}

MODE(same_object_by_other_paths, "clean")
{
    hid_t file = filled(path), run = H5Gopen2(file, "run", DEFAULT);
    hid_t set = rank ? H5Dopen2(run, "./field", DEFAULT) : H5Oopen(file, "/run/field", DEFAULT);
    attribute(set, "unit", string_type(8), rank ? "m\0abcde" : "m\0vwxyz");
    move(set, WRITE, 2 * rank, 2, collective);
    H5Gclose(run);
    finish(set, file);
}

MODE(anonymous_objects, "clean")
{
    hid_t file = create(path), space = H5Screate_simple(1, DIMS(6), NULL), links = H5Pcreate(H5P_LINK_CREATE);
    hid_t set = H5Dcreate_anon(file, INT, space, DEFAULT, DEFAULT), folder = H5Gcreate_anon(file, DEFAULT, DEFAULT);
    hid_t scratch = H5Dcreate_anon(file, INT, space, DEFAULT, DEFAULT);
    H5Pset_create_intermediate_group(links, 1);
    move(set, WRITE, 2 * rank, 2, collective);
    OK(H5Olink(set, folder, "field", DEFAULT, DEFAULT));
    OK(H5Olink(folder, file, "a/b/c", links, DEFAULT));
    H5Dclose(scratch), H5Dclose(set), H5Gclose(folder);
    set = H5Dopen2(file, "a/b/c/field", DEFAULT);
    move(set, READ, 2 * rank, 2, collective);
    finish(set, file);
}

static herr_t read_each(hid_t loc, const char *name, const H5L_info_t *link, void *nothing)
{
    hid_t object = H5Oopen(loc, name, DEFAULT);
    if (H5Iget_type(object) == H5I_DATASET)
        move(object, READ, 0, 6, DEFAULT);
    return H5Oclose(object);
}

static herr_t read_attribute(hid_t loc, const char *name, const H5A_info_t *info, void *value)
{
    hid_t found = H5Aopen(loc, name, DEFAULT);
    OK(H5Aread(found, INT, value));
    return H5Aclose(found);
}

static void browse(hid_t file)
{
    OK(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, read_each, NULL));
    OK(H5Literate_by_name(file, "run", H5_INDEX_NAME, H5_ITER_INC, NULL, read_each, NULL, DEFAULT));
    OK(H5Aiterate_by_name(file, "run", H5_INDEX_NAME, H5_ITER_INC, NULL, read_attribute, values, DEFAULT));
    H5Oclose(H5Oopen_by_idx(file, "run", H5_INDEX_NAME, H5_ITER_INC, 0, DEFAULT));
    H5Aclose(H5Aopen_by_idx(file, "run", H5_INDEX_NAME, H5_ITER_INC, 0, DEFAULT, DEFAULT));
}

MODE(browse_on_rank0, "clean")
{
    hid_t file = reopened(H5F_ACC_RDONLY);
    if (rank == 0)
        browse(file);
    H5Fclose(file);
}

MODE(collective_lookup_on_rank0, "collective-mismatch,deadlock H5Lexists")
{
    H5Pset_all_coll_metadata_ops(fapl, 1);
    hid_t file = reopened(H5F_ACC_RDONLY);
    if (rank == 0)
        H5Lexists(file, "run", DEFAULT);
    H5Fclose(file);
}

MODE(copies, "clean")
{
    hid_t file = filled(path), archive = create("archive.h5");
    OK(H5Fflush(file, H5F_SCOPE_GLOBAL));
    OK(H5Ocopy(file, "run", archive, "run1", DEFAULT, DEFAULT));
    OK(H5Lcopy(file, "run", file, "again", DEFAULT, DEFAULT));
    hid_t set = H5Dopen2(archive, "run1/field", DEFAULT);
    move(set, READ, 0, 6, collective);
    OK(H5Adelete_by_name(archive, "run1", "step", DEFAULT));
    finish(set, archive);
    H5Fclose(file);
}

MODE(delete_by_index, "clean")
{
    hid_t file = filled(path);
    OK(H5Adelete_by_idx(file, "run", H5_INDEX_NAME, H5_ITER_INC, 0, DEFAULT));
    OK(H5LTset_attribute_int(file, "run", "step", &size, 1));
    OK(H5Ldelete_by_idx(file, "run", H5_INDEX_NAME, H5_ITER_INC, 0, DEFAULT));
    finish(dataset(file, "run/field", 9, 0), file);
}

MODE(keep_last_steps, "clean")
{
    hid_t file = create(path);
    for (int step = 0; step < 4; step++) {
        hid_t set = dataset(file, "new", 6, 0);
        move(set, WRITE, 2 * ((rank + step) % size), 2, DEFAULT);
        H5Dclose(set);
        OK(H5Fflush(file, H5F_SCOPE_LOCAL));
        if (H5Lexists(file, "old", DEFAULT) > 0)
            OK(H5Ldelete(file, "old", DEFAULT));
        OK(H5Lmove(file, "new", file, "old", DEFAULT, DEFAULT));
    }
    H5Fclose(file);
}

static void follow_external_link(unsigned flags, int all)
{
    H5Fclose(filled("target.h5"));
    hid_t file = create(path);
    OK(H5Lcreate_external("target.h5", "/run", file, "run", DEFAULT, DEFAULT));
    H5Fclose(file);
    file = H5Fopen(path, flags, fapl);
    for (int pass = 0; pass < 2 && (all || rank == 0); pass++) {
        hid_t set = H5Dopen2(file, "run/field", DEFAULT);
        move(set, flags == H5F_ACC_RDWR, 2 * rank, 2, all ? collective : DEFAULT);
        H5Dclose(set);
    }
    H5Fclose(file);
}

MODE(external_link, "clean") { follow_external_link(H5F_ACC_RDONLY, 1); }
MODE(write_through_external_link, "clean") { follow_external_link(H5F_ACC_RDWR, 1); }
MODE(external_link_followed_on_rank0, "collective-mismatch,deadlock H5Dopen") { follow_external_link(H5F_ACC_RDONLY, 0); }

MODE(region_reference, "clean")
{
    hid_t file = filled(path), set = H5Dopen2(file, "run/field", DEFAULT);
    hdset_reg_ref_t region;
    hobj_ref_t object;
    OK(H5Rcreate(&object, file, "run/field", H5R_OBJECT, -1));
    attribute(file, "field", H5T_STD_REF_OBJ, &object);
    OK(H5Rcreate(&region, file, "run/field", H5R_DATASET_REGION, slab(set, DIMS(1), DIMS(3))));
    H5Dclose(set);
    set = H5Rdereference2(file, DEFAULT, H5R_DATASET_REGION, &region);
    MPI_Barrier(WORLD);
    move_selected(set, READ, H5Rget_region(file, H5R_DATASET_REGION, &region), DEFAULT);
    finish(set, file);
}

MODE(new_reference, "clean")
{
#if H5_VERSION_GE(1, 12, 0)
    hid_t file = filled(path);
    H5R_ref_t object, step;
    OK(H5Rcreate_object(file, "run/field", DEFAULT, &object));
    OK(H5Rcreate_attr(file, "run", "step", DEFAULT, &step));
    hid_t set = H5Ropen_object(&object, DEFAULT, DEFAULT), found = H5Ropen_attr(&step, DEFAULT, DEFAULT);
    move(set, WRITE, 2 * rank, 2, collective);
    OK(H5Awrite(found, INT, &size));
    H5Aclose(found), H5Rdestroy(&object), H5Rdestroy(&step);
    finish(set, file);
#endif
}

MODE(high_level_calls, "clean")
{
    struct row { int id; double mass; } rows[2] = {{1, 2}, {3, 4}};
    size_t offsets[] = {HOFFSET(struct row, id), HOFFSET(struct row, mass)}, sizes[] = {sizeof(int), sizeof(double)};
    hid_t file = create(path), types[] = {INT, H5T_NATIVE_DOUBLE};
    OK(H5LTmake_dataset_int(file, "axis", 1, DIMS(3), (int[]){1, 2, 3}));
    OK(H5LTmake_dataset_string(file, "input", "steps = 3"));
    OK(H5LTset_attribute_double(file, "axis", "step", &rows[0].mass, 1));
    OK(H5LTset_attribute_double(file, "axis", "step", &rows[1].mass, 1));
    OK(H5TBmake_table("rows", file, "rows", 2, 2, sizeof *rows, (const char *[]){"id", "mass"}, offsets, types, 4, NULL, 0, rows));
    OK(H5TBappend_records(file, "rows", 2, sizeof *rows, offsets, sizes, rows));
    OK(H5LTpath_valid(file, "/absent/too", 1));
    H5Fclose(file);
}

MODE(many_attributes, "clean")
{
    hid_t file = create(path), order = H5Pcreate(H5P_GROUP_CREATE);
    H5Pset_attr_creation_order(order, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED);
    hid_t run = H5Gcreate2(file, "run", DEFAULT, order, DEFAULT);
    for (int at = 0; at < 300; at++) {
        char name[16];
        sprintf(name, "a%d", at);
        attribute(run, name, INT, &at);
        if (rank == at % size)
            read_attribute(run, name, NULL, values);
    }
    H5Gclose(run);
    H5Fclose(file);
}

MODE(browse_collectively, "clean")
{
    H5Pset_all_coll_metadata_ops(fapl, 1);
    hid_t file = reopened(H5F_ACC_RDONLY);
    browse(file);
    H5Fclose(file);
    H5Pset_all_coll_metadata_ops(fapl, 0);
}
