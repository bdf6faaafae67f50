/* Private keys, and signing with them. */
#ifndef KB_SIGNING_H
#define KB_SIGNING_H

#include "archive/trust.h"

typedef struct {
    const char *source; /* for messages */
    EVP_PKEY *key;
    kb_public_key public_key;
} kb_signer;

typedef KB_LIST(kb_signer) kb_signers;

/* Free them whether or not this fails. */
kb_status kb_signers_load(const kb_strings *sources, kb_arena *arena, kb_signers *out_signers);
void kb_signers_free(kb_signers *signers);

/* Signs the header, into the slot that has this key or else the first empty one. */
kb_status kb_sign(const kb_signer *signer, kb_front *front);

/* A new key as two PEM texts. */
kb_status kb_generate_key(kb_arena *arena, kb_bytes *out_private, kb_bytes *out_public);

#endif
