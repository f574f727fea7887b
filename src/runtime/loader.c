/* The object is rille's own, so only what LLVM emits is provided for. */
#include "runtime/loader.h"

#include <elf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/types.h"

/* Each symbol has one of these after the code, within reach of it. */
struct stub {
    unsigned char jump[8];
    uint64_t address;
};

enum { LARGEST_SECTION = 1 << 30, WIDEST_ALIGNMENT = 4096 };

struct loading {
    unsigned char *file, *memory;
    size_t file_size;
    Elf64_Shdr *sections; /* `sh_addr` is set to the place of each in `memory` */
    int section_count;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
    struct stub *stubs;
};

static bool is_within(uint64_t offset, uint64_t size, uint64_t room)
{
    return offset <= room && size <= room - offset;
}

static bool has_sound_sections(struct loading *l)
{
    const Elf64_Ehdr *head = (const Elf64_Ehdr *)l->file;
    if (l->file_size < sizeof *head || head->e_shoff % sizeof(uint64_t) ||
        !is_within(head->e_shoff, head->e_shnum * sizeof(Elf64_Shdr), l->file_size))
        return false;
    l->sections = (Elf64_Shdr *)(l->file + head->e_shoff);
    l->section_count = head->e_shnum;
    for (const Elf64_Shdr *section = l->sections; section < l->sections + l->section_count;
         section++) {
        bool is_table = section->sh_type == SHT_SYMTAB || section->sh_type == SHT_RELA;
        if (section->sh_size > LARGEST_SECTION || section->sh_addralign > WIDEST_ALIGNMENT ||
            (section->sh_type != SHT_NOBITS &&
             !is_within(section->sh_offset, section->sh_size, head->e_shoff)) ||
            (is_table &&
             (section->sh_offset % sizeof(uint64_t) || section->sh_link >= head->e_shnum)) ||
            (section->sh_type == SHT_RELA && section->sh_info >= head->e_shnum))
            return false;
    }
    return true;
}

static bool has_sound_symbols(struct loading *l)
{
    const Elf64_Shdr *table = l->sections, *end = table + l->section_count;
    while (table < end && table->sh_type != SHT_SYMTAB)
        table++;
    const Elf64_Shdr *names = table < end ? &l->sections[table->sh_link] : NULL;
    if (!names || names->sh_type != SHT_STRTAB || !names->sh_size ||
        l->file[names->sh_offset + names->sh_size - 1])
        return false;
    l->symbols = (const Elf64_Sym *)(l->file + table->sh_offset);
    l->symbol_count = table->sh_size / sizeof *l->symbols;
    l->names = (const char *)l->file + names->sh_offset;
    for (size_t i = 0; i < l->symbol_count; i++)
        if (l->symbols[i].st_name >= names->sh_size ||
            (l->symbols[i].st_shndx < l->section_count &&
             l->symbols[i].st_value > l->sections[l->symbols[i].st_shndx].sh_size))
            return false;
    return l->symbol_count;
}

static size_t place_sections(struct loading *l, size_t end, bool are_writable)
{
    for (Elf64_Shdr *section = l->sections; section < l->sections + l->section_count; section++) {
        if (!(section->sh_flags & SHF_ALLOC))
            section->sh_addr = 0;
        if (!(section->sh_flags & SHF_ALLOC) || !(section->sh_flags & SHF_WRITE) == are_writable)
            continue;
        section->sh_addr = round_up(end, section->sh_addralign ? section->sh_addralign : 1);
        end = section->sh_addr + section->sh_size;
    }
    return end;
}

/* Gives the number of one that is missing, or 0. */
static size_t find_symbols(struct loading *l, const rille_context *context)
{
    for (size_t i = 1; i < l->symbol_count; i++) {
        const Elf64_Sym *symbol = &l->symbols[i];
        void *address = !symbol->st_shndx ? rille_resolve(context, l->names + symbol->st_name)
                        : symbol->st_shndx < l->section_count
                            ? l->memory + l->sections[symbol->st_shndx].sh_addr + symbol->st_value
                            : l->memory;
        if (!address)
            return i;
        /* jmp *address(%rip) */
        l->stubs[i] = (struct stub){{0xff, 0x25, 2}, (uintptr_t)address};
    }
    return 0;
}

static bool relocate(const struct loading *l, const Elf64_Shdr *section, const Elf64_Rela *change)
{
    uint64_t type = ELF64_R_TYPE(change->r_info), value = (uint64_t)change->r_addend;
    size_t size = type == R_X86_64_64 ? sizeof(uint64_t) : sizeof(uint32_t);
    if (ELF64_R_SYM(change->r_info) >= l->symbol_count ||
        !is_within(change->r_offset, size, section->sh_size))
        return false;
    unsigned char *place = l->memory + section->sh_addr + change->r_offset;
    const struct stub *stub = &l->stubs[ELF64_R_SYM(change->r_info)];
    bool is_own = l->symbols[ELF64_R_SYM(change->r_info)].st_shndx;
    if (type == R_X86_64_GOTPCREL || type == R_X86_64_GOTPCRELX || type == R_X86_64_REX_GOTPCRELX)
        value += (uintptr_t)&stub->address;
    else if (type == R_X86_64_64 || (is_own && (type == R_X86_64_PC32 || type == R_X86_64_PLT32)))
        value += stub->address;
    else if (type == R_X86_64_PLT32)
        value += (uintptr_t)stub;
    else
        return false;
    value -= type == R_X86_64_64 ? 0 : (uintptr_t)place;
    memcpy(place, &value, size);
    return true;
}

static bool fill_sections(const struct loading *l)
{
    const Elf64_Shdr *end = l->sections + l->section_count;
    for (const Elf64_Shdr *section = l->sections; section < end; section++)
        if (section->sh_flags & SHF_ALLOC && section->sh_type != SHT_NOBITS)
            memcpy(l->memory + section->sh_addr, l->file + section->sh_offset, section->sh_size);
    for (const Elf64_Shdr *list = l->sections; list < end; list++) {
        if (list->sh_type != SHT_RELA || !(l->sections[list->sh_info].sh_flags & SHF_ALLOC))
            continue;
        const Elf64_Rela *changes = (const Elf64_Rela *)(l->file + list->sh_offset);
        for (size_t i = 0; i < list->sh_size / sizeof *changes; i++)
            if (!relocate(l, &l->sections[list->sh_info], &changes[i]))
                return false;
    }
    return true;
}

static void *load(struct loading *l, struct loaded_object *loaded, const char *wanted,
                  const rille_context *context, const char *name, rille_error **error)
{
    size_t stubs = round_up(place_sections(l, 0, false), sizeof(struct stub));
    size_t code_size =
        round_up(stubs + l->symbol_count * sizeof(struct stub), (size_t)sysconf(_SC_PAGESIZE));
    size_t size = place_sections(l, code_size, true);
    l->memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (l->memory == MAP_FAILED) {
        fail_memory(error);
        return NULL;
    }
    *loaded = (struct loaded_object){l->memory, code_size, size};
    l->stubs = (struct stub *)(l->memory + stubs);
    size_t missing = find_symbols(l, context);
    if (missing)
        fail(error, RILLE_ERROR_NULL_CALL,
             "%s needs the C function '%s', which is not in this process; load its library first",
             name, l->names + l->symbols[missing].st_name);
    else if (!fill_sections(l))
        fail(error, RILLE_ERROR_REFUSED, "%s has a relocation that rille does not know", name);
    else if (mprotect(l->memory, code_size, PROT_READ | PROT_EXEC))
        fail(error, RILLE_ERROR_MEMORY, "cannot map the code of %s: %s", name, strerror(errno));
    else {
        for (size_t i = 1; i < l->symbol_count; i++)
            if (strcmp(l->names + l->symbols[i].st_name, wanted) == 0)
                return (void *)(uintptr_t)l->stubs[i].address;
        fail(error, RILLE_ERROR_REFUSED, "the host code of %s has no '%s'", name, wanted);
    }
    return NULL;
}

void *object_load(struct loaded_object *loaded, const void *bytes, size_t size, const char *wanted,
                  const rille_context *context, const char *name, rille_error **error)
{
    /* The copy is aligned, and can be written on. */
    struct loading l = {.file = malloc(size), .file_size = size};
    if (!l.file) {
        fail_memory(error);
        return NULL;
    }
    memcpy(l.file, bytes, size);
    void *address = NULL;
    if (has_sound_sections(&l) && has_sound_symbols(&l))
        address = load(&l, loaded, wanted, context, name, error);
    else
        fail(error, RILLE_ERROR_REFUSED, "the host code of %s is damaged", name);
    free(l.file);
    return address;
}

bool object_holds(const struct loaded_object *loaded, const void *address, size_t words,
                  bool is_writable)
{
    size_t start = is_writable ? loaded->code_size : 0;
    return (uintptr_t)address % sizeof(void *) == 0 &&
           is_within((uintptr_t)address - (uintptr_t)loaded->memory - start, words * sizeof(void *),
                     loaded->size - start);
}

void object_unload(struct loaded_object *loaded)
{
    if (loaded->memory)
        munmap(loaded->memory, loaded->size);
}
