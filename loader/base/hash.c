#include "base/hash.h"

#include <errno.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <stdatomic.h>

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool started;
static OSSL_LIB_CTX *library;
static EVP_MD *sha1, *sha256;

/* Not pthread_once: a start that failed for want of memory is tried again. */
static bool start(void) {
    errno = 0;
    if (started)
        return true;
    pthread_mutex_lock(&starting);
    if (!started) {
        library = OSSL_LIB_CTX_new();
        sha1 = library ? EVP_MD_fetch(library, "SHA1", NULL) : NULL;
        sha256 = library ? EVP_MD_fetch(library, "SHA256", NULL) : NULL;
        if (sha1 && sha256) {
            started = true;
        } else {
            kb_note_crypto_failure();
            EVP_MD_free(sha1);
            EVP_MD_free(sha256);
            OSSL_LIB_CTX_free(library);
        }
    }
    pthread_mutex_unlock(&starting);
    return started;
}

OSSL_LIB_CTX *kb_crypto_context(void) {
    return start() ? library : NULL;
}

kb_digest kb_sha256(kb_bytes bytes) {
    kb_digest digest = {0};
    if (!start() || EVP_Digest(bytes.data, bytes.size, digest.bytes, NULL, sha256, NULL) != 1)
        kb_note_crypto_failure();
    return digest;
}

kb_digest kb_digest_of(kb_codec *codec) {
    kb_digest digest = kb_sha256(kb_buf_bytes(&codec->out));
    kb_buf_free(&codec->out);
    return digest;
}

kb_key kb_key_of(kb_codec *codec) {
    kb_key key = {0};
    if (!start() || EVP_Digest(codec->out.data, codec->out.size, key.sha1, NULL, sha1, NULL) != 1)
        kb_note_crypto_failure();
    key.sha256 = kb_digest_of(codec);
    return key;
}

void kb_hasher_add(kb_hasher *hasher, kb_bytes bytes) {
    if (kb_no_memory())
        return;
    if (!start() ||
        (!hasher->context &&
         (!(hasher->context = EVP_MD_CTX_new()) || EVP_DigestInit_ex(hasher->context, sha256, NULL) != 1)) ||
        EVP_DigestUpdate(hasher->context, bytes.data, bytes.size) != 1)
        kb_note_crypto_failure();
}

kb_digest kb_hasher_end(kb_hasher *hasher) {
    kb_digest digest = {0};
    kb_hasher_add(hasher, kb_bytes_of(""));
    if (!kb_no_memory() && EVP_DigestFinal_ex(hasher->context, digest.bytes, NULL) != 1)
        kb_note_crypto_failure();
    EVP_MD_CTX_free(hasher->context);
    hasher->context = NULL;
    return digest;
}

char *kb_hex(const uint8_t *data, size_t size, char *out) {
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        out[2 * i] = digits[data[i] >> 4];
        out[2 * i + 1] = digits[data[i] & 15];
    }
    out[2 * size] = 0;
    return out;
}
