/* Stands in for CUDA drivers that are old or broken. It runs no kernels; copies work, on the heap.
 *
 * STAND_IN_VERSION is the version that it reports. STAND_IN_LACKS names a function that it lacks,
 * and STAND_IN_FAILS one that returns a code which no driver has. It prints each request.
 * STAND_IN_ARCH is its GPU, by default 80. With STAND_IN_IS_STRICT, a driver before CUDA 13 refuses
 * cubins from CUDA 13, as real ones do. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS, INVALID_VALUE, INVALID_IMAGE = 200, UNKNOWN_CODE = 12345 };

static int version(void) { return atoi(getenv("STAND_IN_VERSION")); }

static int names(const char *variable, const char *function) {
    return getenv(variable) && !strcmp(getenv(variable), function);
}

static int succeed(void) { return SUCCESS; }
static int fail(void) { return UNKNOWN_CODE; }
static int refuse(void) { return INVALID_VALUE; }
static int give_one(int *out) { *out = 1; return SUCCESS; }
static int give_memory_size(size_t *out) { *out = 1 << 30; return SUCCESS; }
static int give_name(char *out) { strcpy(out, "Stand-in"); return SUCCESS; }
static int give_handle(void **out) { *out = malloc(1); return SUCCESS; }
static int start_link(int count, void *options, void *values, void **out) { return give_handle(out); }
static int allocate(void **out, size_t size) { *out = calloc(1, size); return SUCCESS; }
static int copy(void *to, const void *from, size_t size) { memmove(to, from, size); return SUCCESS; }
static int give_version(int *out) { *out = version(); return SUCCESS; }

static int load(void **out, const unsigned char *image) {
    int is_of_cuda_13 = !memcmp(image, "\177ELF", 4) && image[8] >= 8; /* the ELF header's ABI version */
    if (getenv("STAND_IN_IS_STRICT") && is_of_cuda_13 && version() < 13000) return INVALID_IMAGE;
    return give_handle(out);
}

static int device_attribute(int *out, int attribute) {
    int arch = getenv("STAND_IN_ARCH") ? atoi(getenv("STAND_IN_ARCH")) : 80;
    switch (attribute) {
    case 10: *out = 32; break;   /* the warp size */
    case 75: *out = arch / 10; break;
    case 76: *out = arch % 10; break;
    default: *out = 1024;
    }
    return SUCCESS;
}

static int function_attribute(int *out, int attribute) {
    *out = attribute == 0 ? 1024 : 0; /* only the most threads in a block is not zero */
    return SUCCESS;
}

static const struct { const char *name; void *function; } special[] = {
    {"cuDriverGetVersion", give_version},
    {"cuGetErrorString", refuse},
    {"cuDeviceGetCount", give_one},
    {"cuDeviceGetName", give_name},
    {"cuDeviceTotalMem", give_memory_size},
    {"cuDeviceGetAttribute", device_attribute},
    {"cuFuncGetAttribute", function_attribute},
    {"cuOccupancyMaxActiveBlocksPerMultiprocessor", give_one},
    {"cuModuleLoadDataEx", load},
    {"cuLinkCreate", start_link},
    {"cuMemAlloc", allocate},
    {"cuMemAllocAsync", allocate},
    {"cuMemHostAlloc", allocate},
    {"cuMemcpyHtoDAsync", copy},
    {"cuMemcpyDtoHAsync", copy},
};

static const char *const handle_makers[] = {
    "Create", "Retain", "LoadData", "ModuleGetFunction", "GraphAdd", "GraphInstantiate",
};

static void *implementation(const char *name) {
    if (names("STAND_IN_LACKS", name)) return NULL;
    if (names("STAND_IN_FAILS", name)) return fail;
    for (size_t i = 0; i < sizeof special / sizeof *special; i++)
        if (!strcmp(name, special[i].name)) return special[i].function;
    for (size_t i = 0; i < sizeof handle_makers / sizeof *handle_makers; i++)
        if (strstr(name, handle_makers[i])) return give_handle;
    return succeed;
}

int cuDriverGetVersion(int *out) { return give_version(out); }

int cuGetProcAddress(const char *name, void **out, int wanted, unsigned long long flags) {
    (void)flags;
    if (wanted > version()) return INVALID_VALUE;
    fprintf(stderr, "resolved %s %d\n", name, wanted);
    *out = implementation(name);
    return SUCCESS;
}
