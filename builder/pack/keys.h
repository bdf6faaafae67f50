/* Where a private key comes from: a PEM file, "env:NAME", or an OpenSSL store URI such as "pkcs11:...". */
#ifndef KB_KEYS_H
#define KB_KEYS_H

#include "pack/pkcs11.h"

#define KB_PASSPHRASE_VARIABLE "KBAKE_KEY_PASSPHRASE"

typedef struct {
    const char *source; /* for messages: it holds no secret */
    EVP_PKEY *key;
    OSSL_LIB_CTX *library; /* the context that the key lives in */
    kb_pkcs11_key *token;  /* or this, in place of those two */
    kb_public_key public_key;
} kb_signer;

/* Free the key and the token whether or not this fails. */
kb_status kb_key_load(const char *source, kb_arena *arena, kb_signer *out_signer);
/* Takes the passphrase and the sources' variables out of the environment, so that no child inherits them. */
void kb_keys_leave_environment(const kb_strings *sources);

/* Fails with the reason on OpenSSL's error queue, and clears that. */
kb_status kb_fail_openssl(const char *what);

#endif
