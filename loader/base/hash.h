/* SHA-256 and SHA-1 from OpenSSL. A failure marks the thread and gives a digest of zeros. */
#ifndef KB_HASH_H
#define KB_HASH_H

#include "base/codec.h"

#include <openssl/types.h>

enum { KB_SHA1_SIZE = 20, KB_SHA256_SIZE = 32, KB_HEX_SIZE = 2 * KB_SHA256_SIZE + 1 };

typedef struct {
    uint8_t bytes[KB_SHA256_SIZE];
} kb_digest;

/* Two hashes of one encoding: the SHA-1 finds an entry, the SHA-256 proves that it is the one meant. */
typedef struct {
    uint8_t sha1[KB_SHA1_SIZE];
    kb_digest sha256;
} kb_key;

/* kbake's own OpenSSL context. The default one follows the host's configuration, which may forbid Ed25519. */
OSSL_LIB_CTX *kb_crypto_context(void);

kb_digest kb_sha256(kb_bytes bytes);
/* These hash what the codec has written, and free it. */
kb_digest kb_digest_of(kb_codec *codec);
kb_key kb_key_of(kb_codec *codec);

/* For input that comes in pieces. Zero-filled to start; kb_hasher_end() frees it. */
typedef struct {
    EVP_MD_CTX *context;
} kb_hasher;

void kb_hasher_add(kb_hasher *hasher, kb_bytes bytes);
kb_digest kb_hasher_end(kb_hasher *hasher);

static inline bool kb_same_digest(const kb_digest *a, const kb_digest *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static inline void kb_codec_digest(kb_codec *codec, kb_digest *digest) {
    kb_codec_fixed(codec, digest->bytes, sizeof digest->bytes);
}

static inline void kb_put_digest(kb_codec *codec, const kb_digest *digest) {
    kb_put_bytes(codec, digest->bytes, sizeof digest->bytes);
}

/* `out` takes 2 * size + 1 characters, and is returned. */
char *kb_hex(const uint8_t *data, size_t size, char *out);

#endif
