#include "tests/unit/unit.h"

#include <elf.h>
#include <string.h>

#include "proto/json.h"
#include "worker/compile/build.h"

/* The bit of a symbol's st_other that makes the driver allocate it as managed memory. */
enum { SYMBOL_MANAGED = 4 };

#define SOURCE                                                                                     \
    "__managed__ int n = 4; __device__ __managed__ float table[8]; __device__ int plain;"          \
    "__global__ void k(float *x) { int unused; *x = table[++n] + plain; }"

static const char ptx[] = ".version 7.8\n.target sm_80\n.address_size 64\n"
                          ".visible .global .attribute /* so */ (\n.managed ) .u32 n = 4;\n"
                          ".visible .entry k() { .reg .u32 %r; atom.global.add.u32 %r, [n], 1; }";

static int managed_symbols(const struct translation *code)
{
    const Elf64_Ehdr *file = (const void *)code->cubin;
    const Elf64_Shdr *sections = (const void *)(code->cubin + file->e_shoff);
    int count = 0;
    for (const Elf64_Shdr *section = sections; section < sections + file->e_shnum; section++) {
        const Elf64_Sym *symbols = (const void *)(code->cubin + section->sh_offset);
        size_t symbol_count =
            section->sh_type == SHT_SYMTAB ? section->sh_size / sizeof *symbols : 0;
        for (size_t i = 0; i < symbol_count; i++)
            count += (symbols[i].st_other & SYMBOL_MANAGED) != 0;
    }
    return count;
}

/* Builds the text as a job would, and then with `bare`, which must leave `declared` managed. */
static void check(const char *key, const char *text, translate_fn *bare, int declared,
                  const char *warning)
{
    struct error err;
    char *folder = NULL;
    assert_ok(workspace_make(&folder, &err), &err);
    json_t *request = json_pack("{s:s, s:s}", "arch", "sm_90", key, text);
    struct translation code = {0};
    json_t *program = build_program(WARPQ_TOOLKIT, folder, request, &code);
    assert_null(json_member(program, "error"));
    assert_non_null(strstr(json_text_at(program, "log"), warning));
    assert_int_equal(managed_symbols(&code), 0);
    translation_release(&code);

    struct toolchain chain = {.toolkit = WARPQ_TOOLKIT, .folder = folder, .arch = "sm_90"};
    assert_ok(bare(&chain, text, &code, &err), &err);
    assert_int_equal(managed_symbols(&code), declared);
    translation_release(&code);
    json_decref(program);
    json_decref(request);
    workspace_remove(folder);
}

TEST(a_kernel_gets_no_managed_memory_and_keeps_its_warnings)
{
    check("source", SOURCE, nvrtc_translate, 2, "unused");
}

TEST(nor_does_a_whole_program)
{
    check("source", SOURCE "int main() { n = 1; k<<<1, 1>>>(table); }", nvcc_translate, 2,
          "unused");
}

TEST(nor_does_ptx)
{
    check("ptx", ptx, ptxas_translate, 1, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_gets_no_managed_memory_and_keeps_its_warnings),
        cmocka_unit_test(nor_does_a_whole_program),
        cmocka_unit_test(nor_does_ptx),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
