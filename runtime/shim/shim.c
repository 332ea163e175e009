/* What pyopencl's private vendors folder names. Its loader also reads the usual places, and would
 * list Manylane twice if one of them had it too; so the shim offers the driver only if none has. */
#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DRIVER "libmanylane.so"

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

/* A registration that outlived its installation does not count. */
static bool names_driver(const char *icd_file)
{
    char library[PATH_MAX] = "";
    FILE *file = fopen(icd_file, "re");
    if (!file)
        return false;
    bool has_line = fgets(library, sizeof library, file);
    fclose(file);
    library[strcspn(library, "\n")] = '\0';
    return has_line && strstr(library, DRIVER) && !access(library, R_OK);
}

static bool is_found_elsewhere(void)
{
    const char *folder = setting("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors");
    const char *vendors = setting("OCL_ICD_VENDORS", folder);
    char pattern[2 * PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/%s", folder, vendors);
    if (strstr(setting("OCL_ICD_FILENAMES", ""), DRIVER) || names_driver(vendors) ||
        names_driver(pattern))
        return true;

    glob_t files;
    bool found = false;
    snprintf(pattern, sizeof pattern, "%s/*.icd", vendors);
    if (glob(pattern, 0, NULL, &files))
        return false;
    for (size_t i = 0; i < files.gl_pathc; i++)
        found |= names_driver(files.gl_pathv[i]);
    globfree(&files);
    return found;
}

/* Another file may name the shim too. Other loaders are never refused, as a host may unload one and
 * load it again. */
static bool has_listed_driver(const void *caller, const char *function)
{
    static bool was_asked;
    Dl_info loader;
    if (strcmp(function, "clIcdGetPlatformIDsKHR") != 0 || !dladdr(caller, &loader) ||
        !strstr(loader.dli_fname, "/pyopencl"))
        return false;
    bool is_repeated = was_asked;
    was_asked = true;
    return is_repeated;
}

/* The loader asks for its entry points here, and passes over a library that has none. */
__attribute__((visibility("default"))) void *clGetExtensionFunctionAddress(const char *name)
{
    static const char anchor;
    Dl_info shim;
    if (!name || is_found_elsewhere() || has_listed_driver(__builtin_return_address(0), name))
        return NULL;
    if (!dladdr(&anchor, &shim) || !strrchr(shim.dli_fname, '/'))
        return NULL;
    char path[PATH_MAX];
    int folder_length = strrchr(shim.dli_fname, '/') - shim.dli_fname;
    snprintf(path, sizeof path, "%.*s/" DRIVER, folder_length, shim.dli_fname);
    void *driver = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return driver ? dlsym(driver, name) : NULL;
}
