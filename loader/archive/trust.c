#include "archive/trust.h"

#include "base/text.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/pem.h>

/* An Ed25519 SubjectPublicKeyInfo has one encoding (RFC 8410): this, then the key. Comparing it spares every
 * application the start-up of OpenSSL's decoders. */
static const uint8_t key_info[] = {0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00};

#define BEGIN "-----BEGIN PUBLIC KEY-----"

const char *kb_mend_pem(const char *begin, kb_arena *arena) {
    static const char dashes[] = "-----";
    kb_buf text = {0};
    const char *at = begin;
    for (int runs = 0; *at && runs < 4; at++) {
        if (kb_starts_with(at, dashes)) {
            kb_buf_printf(&text, "%s%s%s", runs == 2 ? "\n" : "", dashes, runs % 2 ? "\n" : "");
            at += strlen(dashes) - 1, runs++;
        } else if (runs == 2 && *at == '\\') {
            at += at[1] == 'n' || at[1] == 'r' || at[1] == 't';
        } else if (runs != 2 || !strchr(" \t\r\n", *at)) {
            kb_buf_add(&text, at, 1);
        }
    }
    return kb_buf_take_text(&text, arena);
}

kb_status kb_fail_no_key(const char *text, const char *source, const char *otherwise) {
    return kb_fail(
        KBAKE_ERROR_FORMAT, "%s: %s", source,
        kb_contains_any(text, "OPENSSH ssh-ed25519 SSH2")
            ? "this is an OpenSSH key, and kbake reads PEM; convert a copy of the private key with "
              "`ssh-keygen -p -m PKCS8 -f COPY` (OpenSSH 10.3 or later), or see signing.md"
            : otherwise);
}

static bool read_key(const char *begin, kb_arena *arena, kb_public_key *key) {
    uint8_t *data = NULL;
    long size = 0;
    ERR_set_mark(); /* the error queue is the application's too */
    errno = 0;
    BIO *input = BIO_new_mem_buf(kb_mend_pem(begin, arena), -1);
    bool valid = input && PEM_bytes_read_bio(&data, &size, NULL, PEM_STRING_PUBLIC, input, NULL, NULL) &&
                 size == sizeof key_info + sizeof key->bytes && memcmp(data, key_info, sizeof key_info) == 0;
    if (valid)
        memcpy(key->bytes, data + sizeof key_info, sizeof key->bytes);
    else if (errno == ENOMEM)
        kb_note_no_memory();
    OPENSSL_free(data);
    BIO_free(input);
    ERR_pop_to_mark();
    return valid;
}

kb_status kb_trust_add(kb_trust *trust, const char *pem, const char *source, kb_arena *arena) {
    if (!strstr(pem, BEGIN))
        return kb_fail_no_key(pem, source,
                              strstr(pem, "PRIVATE KEY-----")
                                  ? "this is a private key; give the public one (NAME.pub)"
                                  : "no PEM public key in it");
    size_t number = 1;
    for (const char *at = pem; (at = strstr(at, BEGIN)); at++, number++) {
        kb_public_key key;
        if (!read_key(at, arena, &key))
            return kb_checked(
                kb_fail(KBAKE_ERROR_FORMAT, "%s: key %zu is not an Ed25519 public key", source, number));
        KB_ADD(arena, *trust, key);
    }
    return kb_memory_status();
}

kb_status kb_trust_add_file(kb_trust *trust, const char *path, kb_arena *arena) {
    const char *pem;
    KB_TRY(kb_read_text(path, arena, &pem));
    return kb_trust_add(trust, pem, path, arena);
}

bool kb_trust_has(const kb_trust *trust, const uint8_t *public_key) {
    KB_EACH (key, *trust)
        if (memcmp(key->bytes, public_key, sizeof key->bytes) == 0)
            return true;
    return false;
}

void kb_signed_message(const kb_front *front, uint8_t message[KB_MESSAGE_SIZE]) {
    memcpy(message, KB_SIGNATURE_DOMAIN, KB_MESSAGE_SIZE - KB_HEADER_SIZE);
    memcpy(message + KB_MESSAGE_SIZE - KB_HEADER_SIZE, front->header, KB_HEADER_SIZE);
}

bool kb_slot_is_empty(const uint8_t *slot) {
    static const uint8_t zeros[KB_SLOT_SIZE];
    return memcmp(slot, zeros, sizeof zeros) == 0;
}

bool kb_slot_verifies(const kb_front *front, const uint8_t *slot) {
    uint8_t message[KB_MESSAGE_SIZE];
    OSSL_LIB_CTX *library = kb_crypto_context();
    if (!library || kb_load_le(slot, 4) != KB_ED25519)
        return false;
    kb_signed_message(front, message);
    ERR_set_mark(); /* the error queue is the application's too */
    errno = 0;
    EVP_PKEY *key =
        EVP_PKEY_new_raw_public_key_ex(library, "ED25519", NULL, slot + KB_SLOT_KEY_AT, KB_PUBLIC_KEY_SIZE);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool ready =
        key && context && EVP_DigestVerifyInit_ex(context, NULL, NULL, library, NULL, key, NULL) == 1;
    /* OpenSSL gives the same result for a wrong signature and for a failed allocation */
    bool valid = ready && EVP_DigestVerify(context, slot + KB_SLOT_SIGNATURE_AT, KB_SIGNATURE_SIZE, message,
                                           sizeof message) == 1;
    if (!ready || (!valid && errno == ENOMEM))
        kb_note_crypto_failure();
    EVP_MD_CTX_free(context);
    EVP_PKEY_free(key);
    ERR_pop_to_mark();
    return valid;
}

char *kb_key_id(const uint8_t *public_key, char id[KB_KEY_ID_SIZE]) {
    kb_digest digest = kb_sha256((kb_bytes){public_key, KB_PUBLIC_KEY_SIZE});
    return kb_hex(digest.bytes, KB_KEY_ID_SIZE / 2, id);
}

kb_status kb_trust_check(const kb_trust *trust, const kb_front *front, const char *path,
                         kb_public_key *out_signer) {
    const uint8_t *stranger = NULL, *broken = NULL;
    char id[KB_KEY_ID_SIZE];
    for (const uint8_t *slot = front->signatures; slot < front->signatures + KB_SIGNATURES_SIZE;
         slot += KB_SLOT_SIZE) {
        if (kb_slot_is_empty(slot))
            continue;
        memcpy(out_signer->bytes, slot + KB_SLOT_KEY_AT, sizeof out_signer->bytes);
        if (!kb_trust_has(trust, slot + KB_SLOT_KEY_AT))
            stranger = slot;
        else if (kb_slot_verifies(front, slot))
            return KBAKE_OK;
        else
            broken = slot;
    }
    if (broken)
        return kb_fail(KBAKE_ERROR_ALTERED, "%s: altered: the signature of key %s does not match the header",
                       path, kb_key_id(broken + KB_SLOT_KEY_AT, id));
    if (stranger)
        return kb_fail(KBAKE_ERROR_UNTRUSTED, "%s: the signature is by key %s, which is not trusted", path,
                       kb_key_id(stranger + KB_SLOT_KEY_AT, id));
    return kb_fail(KBAKE_ERROR_UNSIGNED, "%s: the archive is unsigned", path);
}
