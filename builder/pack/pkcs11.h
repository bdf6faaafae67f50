/* A key in a PKCS#11 token, through GnuTLS, for hosts whose OpenSSL has no pkcs11 provider: the engine that
 * they have instead cannot do Ed25519. GnuTLS is opened on first need. */
#ifndef KB_PKCS11_H
#define KB_PKCS11_H

#include "archive/trust.h"

typedef struct kb_pkcs11_key kb_pkcs11_key;

/* Writes at most `room` bytes and returns their count, or -1. It is OpenSSL's pem_password_cb. */
typedef int kb_pin_source(char *buffer, int room, int writing, void *user);

/* `user` is needed only during the call. The message is the cause alone, since a URI may hold a PIN. Close
 * the token whether or not this fails. KBAKE_ERROR_NOT_FOUND: GnuTLS is not installed. */
kb_status kb_pkcs11_open(const char *uri, kb_pin_source *ask, void *user, kb_arena *arena,
                         kb_pkcs11_key **out_token, kb_public_key *out_public_key);
kb_status kb_pkcs11_sign(kb_pkcs11_key *token, kb_bytes message, uint8_t signature[KB_SIGNATURE_SIZE]);
void kb_pkcs11_close(kb_pkcs11_key *token);

#endif
