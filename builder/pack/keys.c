#include "pack/keys.h"

#include "base/file.h"
#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/provider.h>
#include <openssl/store.h>
#include <openssl/ui.h>
#include <stdlib.h>
#include <unistd.h>

#define VARIABLE_SCHEME "env:"
#define ED25519_KEY_START "MC4CAQAwBQYDK2Vw" /* in base64 */

/* One key's passphrase or PIN. OpenSSL may want it several times, and a person is asked once. */
typedef struct {
    const char *prompt;
    char text[PEM_BUFSIZE];
    bool wanted, known;
} passphrase;

kb_status kb_fail_openssl(const char *what) {
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return kb_fail(KBAKE_ERROR_IO, "%s: %s", what, reason ? reason : "OpenSSL failed");
}

static int give_passphrase(char *buffer, int room, int writing, void *user) {
    passphrase *secret = user;
    const char *given = getenv(KB_PASSPHRASE_VARIABLE);
    (void)writing;
    if (!secret->wanted && given)
        secret->known = snprintf(secret->text, sizeof secret->text, "%s", given) < (int)sizeof secret->text;
    else if (!secret->wanted && isatty(STDIN_FILENO))
        secret->known = EVP_read_pw_string(secret->text, sizeof secret->text - 1, secret->prompt, 0) == 0;
    secret->wanted = true;
    int length = (int)strlen(secret->text);
    if (!secret->known || length > room)
        return -1;
    memcpy(buffer, secret->text, (size_t)length);
    return length;
}

static kb_status fail_locked(const kb_signer *signer, const passphrase *secret) {
    return kb_fail(KBAKE_ERROR_ARGUMENT, "%s: %s", signer->source,
                   secret->known ? "wrong passphrase or PIN"
                                 : "the key needs a passphrase or PIN: set " KB_PASSPHRASE_VARIABLE
                                   ", or run on a terminal");
}

static kb_status read_pem(const char *pem, passphrase *secret, kb_arena *arena, kb_signer *signer) {
    kb_buf mended = {0};
    for (const char *at = pem; (at = strstr(at, "-----BEGIN ")); at++)
        kb_buf_puts(&mended, kb_mend_pem(at, arena));
    BIO *input = BIO_new_mem_buf(kb_buf_take_text(&mended, arena), -1);
    signer->library = kb_crypto_context();
    KB_TRY(input ? KBAKE_OK : kb_fail_memory());
    signer->key = PEM_read_bio_PrivateKey_ex(input, NULL, give_passphrase, secret, signer->library, NULL);
    BIO_free(input);
    if (signer->key)
        return KBAKE_OK;
    return secret->wanted ? fail_locked(signer, secret)
                          : kb_fail_no_key(pem, signer->source,
                                           strstr(pem, "PUBLIC KEY")
                                               ? "this is a public key; give the private one (NAME.key)"
                                               : "no readable PEM private key in it");
}

static kb_status take_only_key(OSSL_STORE_CTX *store, kb_signer *signer) {
    enum { MOST_FAILURES = 16 }; /* a store that fails need never reach its end */
    for (int failures = 0; failures < MOST_FAILURES && !OSSL_STORE_eof(store);) {
        OSSL_STORE_INFO *info = OSSL_STORE_load(store);
        bool is_key = info && OSSL_STORE_INFO_get_type(info) == OSSL_STORE_INFO_PKEY;
        bool second = is_key && signer->key;
        if (is_key && !second)
            signer->key = OSSL_STORE_INFO_get1_PKEY(info);
        failures += !info;
        OSSL_STORE_INFO_free(info);
        if (second)
            return kb_fail(KBAKE_ERROR_ARGUMENT, "%s: it names more than one private key", signer->source);
    }
    return KBAKE_OK;
}

/* In OpenSSL's default context, since the host's configuration is what names its providers and tokens. */
static kb_status read_store(const char *uri, passphrase *secret, kb_signer *signer) {
    UI_METHOD *asker = UI_UTIL_wrap_read_pem_callback(give_passphrase, 0);
    OSSL_STORE_CTX *store = asker ? OSSL_STORE_open(uri, asker, secret, NULL, NULL) : NULL;
    kb_status status = KBAKE_OK;
    if (store) {
        (void)OSSL_STORE_expect(store, OSSL_STORE_INFO_PKEY);
        status = take_only_key(store, signer);
        (void)OSSL_STORE_close(store);
    }
    UI_destroy_method(asker);
    if (status || signer->key)
        return status;
    if (secret->wanted && !secret->known)
        return fail_locked(signer, secret);
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    return kb_fail(KBAKE_ERROR_IO, "%s: %s%s%s%s%s", signer->source,
                   store ? "no private key there" : "neither a file nor a store that OpenSSL can open",
                   secret->wanted ? ", or a wrong passphrase or PIN" : "", reason ? " (" : "",
                   reason ? reason : "", reason ? ")" : "");
}

static bool has_pkcs11_provider(void) {
    (void)OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    return OSSL_PROVIDER_available(NULL, "pkcs11") || OSSL_PROVIDER_try_load(NULL, "pkcs11", 1);
}

static kb_status read_token(const char *uri, passphrase *secret, kb_arena *arena, kb_signer *signer) {
    kb_status status =
        kb_pkcs11_open(uri, give_passphrase, secret, arena, &signer->token, &signer->public_key);
    if (status && secret->wanted && !secret->known)
        return fail_locked(signer, secret);
    return status ? kb_fail(status, "%s: %s", signer->source, kb_error()) : KBAKE_OK;
}

static bool is_uri(const char *source) {
    size_t length = strspn(source, "abcdefghijklmnopqrstuvwxyz0123456789+-.");
    return length && source[length] == ':' && access(source, F_OK) != 0;
}

static kb_status read_key(const char *source, passphrase *secret, kb_arena *arena, kb_signer *signer) {
    const char *pem;
    if (kb_starts_with(source, VARIABLE_SCHEME)) {
        pem = getenv(source + strlen(VARIABLE_SCHEME));
        return pem && *pem ? read_pem(pem, secret, arena, signer)
                           : kb_fail(KBAKE_ERROR_ARGUMENT, "%s: the variable is not set, or empty", source);
    }
    if (is_uri(source) && kb_starts_with(source, "pkcs11:") && !has_pkcs11_provider())
        return read_token(source, secret, arena, signer);
    if (is_uri(source))
        return read_store(source, secret, signer);
    KB_TRY(kb_read_text(source, arena, &pem));
    return read_pem(pem, secret, arena, signer);
}

kb_status kb_key_load(const char *source, kb_arena *arena, kb_signer *out_signer) {
    const char *pin = strstr(source, "pin-value=");
    *out_signer = (kb_signer){
        .source = pin ? kb_format(arena, "%.*spin-value=...", (int)(pin - source), source) : source};
    if (strstr(source, "PRIVATE KEY") || strstr(source, ED25519_KEY_START))
        return kb_fail(KBAKE_ERROR_ARGUMENT,
                       "--key was given a key's text; give its file, or env:NAME with the variable's name");
    passphrase secret = {.prompt = kb_format(arena, "Passphrase or PIN for %s: ", out_signer->source)};
    kb_status status = read_key(source, &secret, arena, out_signer);
    OPENSSL_cleanse(secret.text, sizeof secret.text);
    ERR_clear_error();
    if (status || out_signer->token)
        return status;
    size_t size = KB_PUBLIC_KEY_SIZE;
    uint8_t *public_key = out_signer->public_key.bytes;
    if (!EVP_PKEY_is_a(out_signer->key, "ED25519"))
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: not an Ed25519 key", out_signer->source);
    if (EVP_PKEY_get_raw_public_key(out_signer->key, public_key, &size) != 1 || size != KB_PUBLIC_KEY_SIZE)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: the store does not give the key's public half",
                       out_signer->source);
    return KBAKE_OK;
}

void kb_keys_leave_environment(const kb_strings *sources) {
    (void)unsetenv(KB_PASSPHRASE_VARIABLE);
    KB_EACH (source, *sources)
        if (kb_starts_with(*source, VARIABLE_SCHEME))
            (void)unsetenv(*source + strlen(VARIABLE_SCHEME));
}
