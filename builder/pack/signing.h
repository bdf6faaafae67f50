/* Signing with private keys. */
#ifndef KB_SIGNING_H
#define KB_SIGNING_H

#include "pack/keys.h"

typedef KB_LIST(kb_signer) kb_signers;

/* Free them whether or not this fails. Their secrets leave the environment. */
kb_status kb_signers_load(const kb_strings *sources, kb_arena *arena, kb_signers *out_signers);
void kb_signers_free(kb_signers *signers);

/* Signs the header, into the slot that has this key or else the first empty one. */
kb_status kb_sign(const kb_signer *signer, kb_front *front);
/* Takes a signature out, and closes the gap. */
kb_status kb_unsign(const char *key_id, kb_front *front);
/* Of all the signatures, valid or not. */
kb_strings kb_key_ids(const kb_front *front, kb_arena *arena);

/* A new key as two PEM texts. */
kb_status kb_generate_key(kb_arena *arena, kb_bytes *out_private, kb_bytes *out_public);
/* The public keys alone, to be put in a program: the file that they came from may hold a private key too. */
const char *kb_trust_as_pem(const kb_trust *trust, kb_arena *arena);

#endif
