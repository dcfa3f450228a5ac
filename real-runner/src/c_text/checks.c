/* Sections as in helpers.c, by which a reproducer says what a race did. */

//: expect_in_dataset
#include <hdf5.h>
#include <stdlib.h>
void expect_in_dataset(const char *path, const char *name, long offset, unsigned char value)
{
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT), set = H5Dopen2(file, name, H5P_DEFAULT);
    hid_t type = H5Dget_type(set);
    unsigned char *bytes = calloc(H5Sget_select_npoints(H5Dget_space(set)), H5Tget_size(type));
    if (H5Dread(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes) < 0 || bytes[offset] != value)
        fprintf(stderr, "byte %ld of %s holds %d, not %d\n", offset, name, bytes[offset], value), exit(1);
    H5Dclose(set), H5Fclose(file);
}

//: watch_read
#include <stdlib.h>
unsigned char *watched;
long watched_bytes;
void watch_read(long count, long each)
{
    watched = calloc((watched_bytes = count * each) + 1, 1);
}

void tell_read(unsigned char written)
{
    long fresh = 0;
    for (long i = 0; i < watched_bytes; i++)
        fresh += watched[i] == written;
    printf("rank %d: %ld of the %ld bytes that it read came from the racing write\n", rank, fresh, watched_bytes);
}
