/* Finds the kernels of a cubin, and the sizes of their parameters. A cubin is an ELF file, in which
 * a section ".nv.info.NAME" has a list of attributes for each function. */
#include <elf.h>
#include <string.h>

#include "base/error.h"
#include "base/types.h"
#include "intake/symbols.h"

enum { MACHINE_CUDA = 190, IS_ENTRY = 0x10 /* in a symbol's `st_other` */ };
enum { FORM_WITH_SIZE = 4, PARAMETER = 0x17, LARGE_PARAMETER = 0x45, SIZE_SHIFT = 18 };

struct attribute {
    uint8_t form, kind;
    uint16_t size;
};

struct parameter {
    uint32_t unused;
    uint16_t position, offset;
    uint32_t bits;
};

struct cubin {
    struct symbols *symbols;
    rille_error **error;
    const char *bytes;
    size_t size;
    Elf64_Ehdr header;
};

static bool holds(const struct cubin *c, uint64_t offset, uint64_t size)
{
    return offset <= c->size && size <= c->size - offset;
}

/* All zeros if there is none. */
static Elf64_Shdr section_at(const struct cubin *c, unsigned index)
{
    Elf64_Shdr section = {0};
    if (index < c->header.e_shnum)
        memcpy(&section, c->bytes + c->header.e_shoff + index * sizeof section, sizeof section);
    return section;
}

static const char *string_in(const struct cubin *c, unsigned table, uint32_t offset)
{
    Elf64_Shdr strings = section_at(c, table);
    if (strings.sh_type != SHT_STRTAB || offset >= strings.sh_size)
        return "";
    const char *text = c->bytes + strings.sh_offset + offset;
    return memchr(text, 0, strings.sh_size - offset) ? text : "";
}

/* The driver is given no size, so all that the headers point to must be there. */
static bool is_whole(const struct cubin *c)
{
    enum { FIRST_EMPTY_KIND = SHT_LOPROC + 7, LAST_EMPTY_KIND = SHT_LOPROC + 0x15 };
    const Elf64_Ehdr *header = &c->header;
    if (header->e_shentsize != sizeof(Elf64_Shdr) ||
        !holds(c, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)) ||
        !holds(c, header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize))
        return false;
    for (unsigned i = 0; i < header->e_shnum; i++) {
        Elf64_Shdr section = section_at(c, i);
        /* Relocatable code has kinds of its own for shared, local and global memory. */
        bool may_be_empty = section.sh_type == SHT_NOBITS || (section.sh_type >= FIRST_EMPTY_KIND &&
                                                              section.sh_type <= LAST_EMPTY_KIND);
        if (!may_be_empty && !holds(c, section.sh_offset, section.sh_size))
            return false;
    }
    return true;
}

static Elf64_Shdr attributes_of(const struct cubin *c, const char *name)
{
    static const char prefix[] = ".nv.info.";
    for (unsigned i = 0; i < c->header.e_shnum; i++) {
        Elf64_Shdr section = section_at(c, i);
        const char *title = string_in(c, c->header.e_shstrndx, section.sh_name);
        if (section.sh_type == SHT_LOPROC && strncmp(title, prefix, strlen(prefix)) == 0 &&
            strcmp(title + strlen(prefix), name) == 0)
            return section;
    }
    return (Elf64_Shdr){0};
}

static void add_kernel(const struct cubin *c, const char *name)
{
    const rille_type *types[MOST_PARAMETERS + 1] = {0};
    int count = 0;
    Elf64_Shdr section = attributes_of(c, name);
    struct attribute attribute;
    struct parameter parameter;
    for (size_t at = 0; at + sizeof attribute + sizeof parameter <= section.sh_size;) {
        memcpy(&attribute, c->bytes + section.sh_offset + at, sizeof attribute);
        memcpy(&parameter, c->bytes + section.sh_offset + at + sizeof attribute, sizeof parameter);
        at += sizeof attribute + (attribute.form == FORM_WITH_SIZE ? attribute.size : 0);
        if (attribute.form != FORM_WITH_SIZE ||
            (attribute.kind != PARAMETER && attribute.kind != LARGE_PARAMETER))
            continue;
        int position = parameter.position < MOST_PARAMETERS ? parameter.position : MOST_PARAMETERS;
        types[position] = type_of_size(attribute.kind == PARAMETER ? parameter.bits >> SIZE_SHIFT
                                                                   : parameter.bits & UINT16_MAX);
        count = position < count ? count : position + 1;
    }
    symbols_add(c->symbols, (rille_symbol){name, true, NULL}, c->symbols->where, NULL, types, NULL,
                count, false);
}

static bool read_kernels(void *data)
{
    struct cubin *c = data;
    if (c->size >= sizeof c->header)
        memcpy(&c->header, c->bytes, sizeof c->header);
    if (c->header.e_machine &&
        (c->header.e_machine != MACHINE_CUDA || c->header.e_ident[EI_CLASS] != ELFCLASS64))
        return fail_at(c->error, RILLE_ERROR_REFUSED, &c->symbols->where,
                       "this ELF file is not a cubin for a 64-bit GPU");
    if (!is_whole(c))
        return fail_at(c->error, RILLE_ERROR_REFUSED, &c->symbols->where,
                       "this cubin is cut short or damaged");
    for (unsigned i = 0; i < c->header.e_shnum; i++) {
        Elf64_Shdr table = section_at(c, i);
        Elf64_Sym symbol;
        for (size_t at = 0; table.sh_type == SHT_SYMTAB && at + sizeof symbol <= table.sh_size;
             at += sizeof symbol) {
            memcpy(&symbol, c->bytes + table.sh_offset + at, sizeof symbol);
            if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_other & IS_ENTRY &&
                symbol.st_shndx)
                add_kernel(c, string_in(c, table.sh_link, symbol.st_name));
        }
    }
    return true;
}

bool read_cubin(struct symbols *symbols, const char *bytes, size_t size, rille_error **error)
{
    return symbols_fill(
        symbols, read_kernels,
        &(struct cubin){.symbols = symbols, .error = error, .bytes = bytes, .size = size}, error);
}
