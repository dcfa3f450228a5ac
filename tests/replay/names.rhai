// Ranks create different groups, with names that would end a string, a comment or a line of C.

ranks(2);
expect("argument-mismatch");

let file = H5Fcreate("names.h5");
let name = "\"); */\n#error ??= %s%n \\ é" + rank + "%s";
H5Gclose(H5Gcreate(file, name, #{ intermediate: true }));
H5Fclose(file);
