#include "pack/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <unistd.h>

typedef struct {
    struct archive *archive;
    int fd;
    const char *path;
    kb_hasher hasher;
    uint64_t size;
    int cause;
} output;

static la_ssize_t write_out(struct archive *archive, void *user, const void *data, size_t size) {
    output *out = user;
    (void)archive;
    if (!kb_write_all(out->fd, (kb_bytes){data, size})) {
        out->cause = errno;
        return -1;
    }
    kb_hasher_add(&out->hasher, (kb_bytes){data, size});
    out->size += size;
    return (la_ssize_t)size;
}

static kb_status check(const output *out, bool done) {
    const char *message = done || out->cause ? NULL : archive_error_string(out->archive);
    errno = out->cause ? out->cause : EIO;
    return done      ? KBAKE_OK
           : message ? kb_fail(KBAKE_ERROR_IO, "%s: %s", out->path, message)
                     : kb_fail_errno("write", out->path);
}

/* Owner, time and mode are fixed, so that the same members give the same file. */
static kb_status begin_member(output *out, const char *name, uint64_t size) {
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return kb_fail_memory();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)size);
    int result = archive_write_header(out->archive, entry);
    archive_entry_free(entry);
    return check(out, result == ARCHIVE_OK);
}

static kb_status add_data(output *out, kb_bytes data) {
    return check(out, !data.size ||
                          archive_write_data(out->archive, data.data, data.size) == (la_ssize_t)data.size);
}

static kb_status add_member(output *out, const char *name, kb_bytes data) {
    KB_TRY(begin_member(out, name, data.size));
    return add_data(out, data);
}

static kb_status write_members(output *out, kb_bytes index, const kb_temp *pack, uint64_t pack_size,
                               kb_bytes manifest, kb_header *header) {
    uint8_t piece[65536] = {0};
    /* GNU's variant of tar has room for a size over 8 GiB in the one header block. Unblocked, every byte has
     * been counted by the time a call returns. */
    KB_TRY(check(out, archive_write_set_format_gnutar(out->archive) == ARCHIVE_OK &&
                          archive_write_set_bytes_per_block(out->archive, 0) == ARCHIVE_OK &&
                          archive_write_open(out->archive, out, NULL, write_out, NULL) == ARCHIVE_OK));
    KB_TRY(add_member(out, "header", (kb_bytes){piece, KB_HEADER_SIZE}));
    KB_TRY(add_member(out, "signatures", (kb_bytes){piece, KB_SIGNATURES_SIZE}));
    if (out->size != KB_FRONT_SIZE)
        return kb_fail(KBAKE_ERROR_IO, "%s: this libarchive lays out a tar file in an unexpected way",
                       out->path);
    KB_TRY(begin_member(out, "index", index.size));
    header->index_at = out->size;
    KB_TRY(add_data(out, index));
    KB_TRY(begin_member(out, "pack", pack_size));
    header->pack_at = out->size;
    for (uint64_t at = 0; at < pack_size; at += sizeof piece) {
        size_t size = pack_size - at < sizeof piece ? pack_size - at : sizeof piece;
        KB_TRY(kb_read_at(pack->fd, piece, size, at) ? add_data(out, (kb_bytes){piece, size})
                                                     : kb_fail_errno("read", pack->path));
    }
    KB_TRY(add_member(out, "manifest.json", manifest));
    return check(out, archive_write_close(out->archive) == ARCHIVE_OK);
}

kb_status kb_write_tar(int fd, const char *path, kb_bytes index, const kb_temp *pack, uint64_t pack_size,
                       kb_bytes manifest, kb_header *header) {
    output out = {.archive = archive_write_new(), .fd = fd, .path = path};
    if (!out.archive)
        return kb_fail_memory();
    kb_status status = write_members(&out, index, pack, pack_size, manifest, header);
    archive_write_free(out.archive);
    header->file_size = out.size;
    header->body = kb_hasher_end(&out.hasher);
    return kb_checked(status);
}

kb_status kb_write_front(int fd, const char *path, const kb_front *front) {
    bool written = pwrite(fd, front->header, KB_HEADER_SIZE, KB_HEADER_AT) == KB_HEADER_SIZE &&
                   pwrite(fd, front->signatures, KB_SIGNATURES_SIZE, KB_SIGNATURES_AT) == KB_SIGNATURES_SIZE;
    return written ? KBAKE_OK : kb_fail_errno("write", path);
}
