/* Writers that reach HDF5 through netCDF-4, and MPI-IO through PnetCDF. For 3 ranks. */
#include "modes.h"
#include <netcdf.h>
#include <netcdf_par.h>
#include <pnetcdf.h>

static void write_netcdf4(int title_on_all)
{
    int file, dims[2], field, coordinate, values[2] = {rank, rank}, points[6] = {0, 1, 2, 3, 4, 5};
    OK(nc_create_par("out.nc", NC_NETCDF4, WORLD, MPI_INFO_NULL, &file));
    nc_def_dim(file, "time", NC_UNLIMITED, &dims[0]);
    nc_def_dim(file, "x", 2 * size, &dims[1]);
    nc_def_var(file, "x", NC_INT, 1, &dims[1], &coordinate);
    nc_def_var(file, "field", NC_INT, 2, dims, &field);
    if (title_on_all || rank == 0)
        nc_put_att_text(file, NC_GLOBAL, "title", 4, "test");
    OK(nc_enddef(file));
    OK(nc_put_var_int(file, coordinate, points));
    nc_var_par_access(file, field, NC_COLLECTIVE);
    for (size_t step = 0; step < 3; step++)
        OK(nc_put_vara_int(file, field, (size_t[]){step, 2 * rank}, (size_t[]){1, 2}, values));
    OK(nc_close(file));

    OK(nc_open_par("out.nc", NC_NOWRITE, WORLD, MPI_INFO_NULL, &file));
    OK(nc_get_vara_int(file, field, (size_t[]){1, 0}, (size_t[]){1, 6}, points));
    OK(nc_close(file));
}

MODE(netcdf4, "") { write_netcdf4(1); }
MODE(netcdf4_title_on_rank0, "") { write_netcdf4(0); }

static void write_pnetcdf(int steps)
{
    int file, dims[2], field, values[2] = {rank, rank};
    OK(ncmpi_create(WORLD, "classic.nc", NC_CLOBBER, MPI_INFO_NULL, &file));
    ncmpi_def_dim(file, "time", NC_UNLIMITED, &dims[0]);
    ncmpi_def_dim(file, "x", 2 * size, &dims[1]);
    ncmpi_def_var(file, "field", NC_INT, 2, dims, &field);
    OK(ncmpi_enddef(file));
    for (MPI_Offset step = 0; step < steps; step++)
        OK(ncmpi_put_vara_int_all(file, field, (MPI_Offset[]){step, 2 * rank}, (MPI_Offset[]){1, 2}, values));
    OK(ncmpi_close(file));
}

MODE(pnetcdf, "") { write_pnetcdf(3); }
MODE(pnetcdf_uneven_steps, "") { write_pnetcdf(rank ? 3 : 2); }
