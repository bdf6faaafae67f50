/* The field `runtime_header`: a file of the project whose text the application may give. */
#include "manifest/fields.h"

#include "base/text.h"

static kb_json file_of(kb_json node) {
    return json_is_object(node.value) ? kb_json_get(node, "file") : node;
}

kb_status kb_read_runtime_header(kb_json node, kb_manifest *manifest) {
    kb_arena *arena = node.document->arena;
    const char *path = "";
    manifest->catalog.header = "";
    if (!node.value)
        return KBAKE_OK;
    KB_TRY(json_is_object(node.value) ? kb_json_fields(node, "file prebuilt", 1) : KBAKE_OK);
    KB_TRY(kb_json_string(file_of(node), &path));
    KB_TRY(kb_json_blame(file_of(node), kb_check_path(arena, path)));
    manifest->catalog.header = kb_tree_path(arena, path);
    kb_json_list items = kb_json_one_or_many(kb_json_get(node, "prebuilt"));
    KB_EACH (item, items) {
        kb_prebuilt_header header = {.name = ""};
        kb_bytes bytes;
        KB_TRY(kb_json_string(*item, &header.name));
        path = kb_path_join(arena, manifest->dir, header.name);
        KB_TRY(kb_json_blame(*item, kb_read_file(path, KB_MAX_TEXT, arena, &bytes)));
        KB_TRY(kb_json_blame(*item, kb_header_text_of(bytes, path, arena, &header.text)));
        kb_strings_add_new(arena, &manifest->inputs, path);
        KB_ADD(arena, manifest->headers, header);
    }
    path = kb_disk_path(arena, manifest->dir, manifest->catalog.header);
    return kb_is_file(path) ? KBAKE_OK
                            : kb_json_fail(file_of(node),
                                           "%s: no such file; it holds the text that is built "
                                           "for an application that gives none",
                                           path);
}

kb_status kb_check_runtime_header(const kb_manifest *manifest) {
    bool read = !*manifest->catalog.header;
    for (size_t i = 0; !read && i < manifest->catalog.units.count; i++)
        read = kb_project_header(&manifest->projects[i]);
    return read ? KBAKE_OK
                : kb_fail(KBAKE_ERROR_FORMAT, "%s: runtime_header: no module includes %s", manifest->path,
                          manifest->catalog.header);
}
