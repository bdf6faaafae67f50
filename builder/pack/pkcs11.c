#include "pack/pkcs11.h"

#include "base/system.h"

#include <dlfcn.h>
#include <openssl/crypto.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    uint8_t *data;
    unsigned size;
} datum;

typedef int pin_callback(void *user, int attempt, const char *url, const char *label, unsigned flags,
                         char *pin, size_t room);

static struct gnutls_calls {
    const char *(*strerror)(int result);
    int (*pkcs11_init)(unsigned flags, const char *unused);
    int (*pkcs11_add_provider)(const char *path, const char *parameters);
    int (*privkey_init)(void **key);
    void (*privkey_deinit)(void *key);
    void (*privkey_set_pin_function)(void *key, pin_callback *callback, void *user);
    int (*privkey_import_url)(void *key, const char *url, unsigned flags);
    int (*privkey_sign_data2)(void *key, int algorithm, unsigned flags, const datum *data, datum *signature);
    int (*pubkey_init)(void **key);
    void (*pubkey_deinit)(void *key);
    int (*pubkey_import_privkey)(void *key, void *private_key, unsigned usage, unsigned flags);
    int (*pubkey_export)(void *key, int format, void *data, size_t *size);
    void (**free)(void *memory);
} gnutls;

#define CALL(name)                                                                                           \
    { #name, offsetof(struct gnutls_calls, name), false }
static const kb_symbol symbols[] = {
    CALL(strerror),
    CALL(pkcs11_init),
    CALL(pkcs11_add_provider),
    CALL(privkey_init),
    CALL(privkey_deinit),
    CALL(privkey_set_pin_function),
    CALL(privkey_import_url),
    CALL(privkey_sign_data2),
    CALL(pubkey_init),
    CALL(pubkey_deinit),
    CALL(pubkey_import_privkey),
    CALL(pubkey_export),
    CALL(free),
};

enum { NO_REGISTERED_MODULES = 0, FORMAT_PEM = 1, SIGN_ED25519 = 35, NOT_AVAILABLE = -56, PIN_ERROR = -303 };

struct kb_pkcs11_key {
    void *key;
    kb_pin_source *ask; /* NULL once it is open */
    void *user;
    char pin[256]; /* kept, since a token may want it again after a long build */
};

static kb_status check(int result) {
    return result >= 0 ? KBAKE_OK
                       : kb_fail(KBAKE_ERROR_IO, "%s",
                                 result == NOT_AVAILABLE ? "no private key there"
                                 : result == PIN_ERROR   ? "wrong passphrase or PIN"
                                                         : gnutls.strerror(result));
}

/* Takes the token's library from the variable that the provider reads; else p11-kit's registered ones serve.
 */
static kb_status start(void) {
    static bool started;
    const char *module = getenv("PKCS11_PROVIDER_MODULE");
    if (started)
        return KBAKE_OK;
    void *library = dlopen("libgnutls.so.30", RTLD_NOW);
    if (!library || kb_bind_symbols(library, "gnutls_", symbols, KB_COUNT(symbols), &gnutls))
        return kb_fail(KBAKE_ERROR_NOT_FOUND,
                       "install OpenSSL's pkcs11-provider, or GnuTLS with PKCS#11 support (%s)",
                       library ? kb_error() : dlerror());
    if (module && *module &&
        (gnutls.pkcs11_init(NO_REGISTERED_MODULES, NULL) < 0 || gnutls.pkcs11_add_provider(module, NULL) < 0))
        return kb_fail(KBAKE_ERROR_IO, "cannot load %s, which PKCS11_PROVIDER_MODULE names", module);
    started = true;
    return KBAKE_OK;
}

/* Never a second attempt: a few wrong PINs lock a token. */
static int give_pin(void *user, int attempt, const char *url, const char *label, unsigned flags, char *pin,
                    size_t room) {
    kb_pkcs11_key *token = user;
    (void)url, (void)label, (void)flags;
    if (attempt || (token->ask && token->ask(token->pin, sizeof token->pin - 1, 0, token->user) < 0))
        return -1;
    return *token->pin && (size_t)snprintf(pin, room, "%s", token->pin) < room ? 0 : -1;
}

static kb_status read_public_key(const kb_pkcs11_key *token, kb_arena *arena, kb_public_key *public_key) {
    char pem[4096] = "";
    size_t size = sizeof pem - 1;
    kb_trust parsed = {0};
    void *key = NULL;
    KB_TRY(check(gnutls.pubkey_init(&key)));
    bool exported = gnutls.pubkey_import_privkey(key, token->key, 0, 0) >= 0 &&
                    gnutls.pubkey_export(key, FORMAT_PEM, pem, &size) >= 0;
    gnutls.pubkey_deinit(key);
    if (!exported)
        return kb_fail(KBAKE_ERROR_FORMAT,
                       "the token has no public key beside it that GnuTLS can read; OpenSSL's "
                       "pkcs11-provider reads more kinds");
    if (kb_trust_add(&parsed, pem, "", arena) || !parsed.count)
        return kb_fail(KBAKE_ERROR_FORMAT, "not an Ed25519 key");
    *public_key = parsed.at[0];
    return KBAKE_OK;
}

kb_status kb_pkcs11_open(const char *uri, kb_pin_source *ask, void *user, kb_arena *arena,
                         kb_pkcs11_key **out_token, kb_public_key *out_public_key) {
    kb_pkcs11_key *token = *out_token = kb_alloc(arena, 1, sizeof *token);
    if (!token)
        return KBAKE_ERROR_MEMORY;
    KB_TRY(start());
    KB_TRY(check(gnutls.privkey_init(&token->key)));
    token->ask = ask;
    token->user = user;
    gnutls.privkey_set_pin_function(token->key, give_pin, token);
    kb_status status = check(gnutls.privkey_import_url(token->key, uri, 0));
    status = status ? status : read_public_key(token, arena, out_public_key);
    token->ask = NULL;
    return status;
}

kb_status kb_pkcs11_sign(kb_pkcs11_key *token, kb_bytes message, uint8_t signature[KB_SIGNATURE_SIZE]) {
    datum made = {0};
    KB_TRY(check(gnutls.privkey_sign_data2(
        token->key, SIGN_ED25519, 0, &(datum){(uint8_t *)message.data, (unsigned)message.size}, &made)));
    bool fits = made.size == KB_SIGNATURE_SIZE;
    if (fits)
        memcpy(signature, made.data, KB_SIGNATURE_SIZE);
    (*gnutls.free)(made.data);
    return fits ? KBAKE_OK : kb_fail(KBAKE_ERROR_IO, "the token gave no Ed25519 signature");
}

void kb_pkcs11_close(kb_pkcs11_key *token) {
    if (!token)
        return;
    if (token->key)
        gnutls.privkey_deinit(token->key);
    OPENSSL_cleanse(token, sizeof *token);
}
