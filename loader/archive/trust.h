/* Trusted keys, and the Ed25519 signatures over an archive's header. */
#ifndef KB_TRUST_H
#define KB_TRUST_H

#include "archive/format.h"

#define KB_SIGNATURE_DOMAIN "kbake archive ed25519\n"

enum {
    KB_ED25519 = 1,
    KB_PUBLIC_KEY_SIZE = 32,
    KB_SIGNATURE_SIZE = 64,
    KB_SLOT_KEY_AT = 4,
    KB_SLOT_SIGNATURE_AT = KB_SLOT_KEY_AT + KB_PUBLIC_KEY_SIZE,
    KB_MESSAGE_SIZE = sizeof KB_SIGNATURE_DOMAIN - 1 + KB_HEADER_SIZE,
    KB_KEY_ID_SIZE = 17
};

typedef struct {
    uint8_t bytes[KB_PUBLIC_KEY_SIZE];
} kb_public_key;

typedef KB_LIST(kb_public_key) kb_trust;

/* Adds every key of a PEM text. `source` is for messages. */
kb_status kb_trust_add(kb_trust *trust, const char *pem, const char *source, kb_arena *arena);
/* The PEM block that starts here, on its proper lines. In a variable, a YAML file or a program's source it
 * may have been indented, or put on one line with or without \n. */
const char *kb_mend_pem(const char *begin, kb_arena *arena);
/* For a text with no key of the kind wanted: says what it holds, or else `otherwise`. */
kb_status kb_fail_no_key(const char *text, const char *source, const char *otherwise);
kb_status kb_trust_add_file(kb_trust *trust, const char *path, kb_arena *arena);
bool kb_trust_has(const kb_trust *trust, const uint8_t *public_key);

/* What is signed: the domain string, then the header. */
void kb_signed_message(const kb_front *front, uint8_t message[KB_MESSAGE_SIZE]);
bool kb_slot_is_empty(const uint8_t *slot);
/* Whether the slot's signature is that of the slot's own key, which says nothing of trust. */
bool kb_slot_verifies(const kb_front *front, const uint8_t *slot);
/* The first eight bytes of the key's SHA-256, in hex. */
char *kb_key_id(const uint8_t *public_key, char id[KB_KEY_ID_SIZE]);

/* KBAKE_OK if a trusted key has signed the header; else UNSIGNED, UNTRUSTED or ALTERED. */
kb_status kb_trust_check(const kb_trust *trust, const kb_front *front, const char *path,
                         kb_public_key *out_signer);

#endif
