#include "pack/signing.h"

#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>

static kb_status fail_openssl(const char *what) {
    const char *reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return kb_fail(KBAKE_ERROR_IO, "%s: %s", what, reason ? reason : "OpenSSL failed");
}

static kb_status load_signer(kb_signer *signer, kb_arena *arena) {
    static char no_passphrase[] = "";
    const char *pem;
    KB_TRY(kb_read_text(signer->source, arena, &pem));
    BIO *input = BIO_new_mem_buf(pem, -1);
    signer->key =
        input ? PEM_read_bio_PrivateKey_ex(input, NULL, NULL, no_passphrase, kb_crypto_context(), NULL)
              : NULL;
    BIO_free(input);
    size_t size = sizeof signer->public_key.bytes;
    if (!signer->key)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: %s", signer->source,
                       strstr(pem, "PUBLIC KEY") ? "this is a public key; give the private one (NAME.key)"
                                                 : "no readable PEM private key in it");
    if (!EVP_PKEY_is_a(signer->key, "ED25519") ||
        EVP_PKEY_get_raw_public_key(signer->key, signer->public_key.bytes, &size) != 1)
        return kb_fail(KBAKE_ERROR_FORMAT, "%s: not an Ed25519 key", signer->source);
    return KBAKE_OK;
}

kb_status kb_signers_load(const kb_strings *sources, kb_arena *arena, kb_signers *out_signers) {
    *out_signers = (kb_signers){0};
    KB_EACH (source, *sources)
        KB_ADD(arena, *out_signers, (kb_signer){.source = *source});
    KB_EACH (signer, *out_signers)
        KB_TRY(load_signer(signer, arena));
    return kb_checked(KBAKE_OK);
}

void kb_signers_free(kb_signers *signers) {
    KB_EACH (signer, *signers)
        EVP_PKEY_free(signer->key);
    *signers = (kb_signers){0};
}

kb_status kb_sign(const kb_signer *signer, kb_front *front) {
    uint8_t *slot = NULL, message[KB_MESSAGE_SIZE];
    for (size_t i = KB_SLOTS; i--;) {
        uint8_t *candidate = front->signatures + i * KB_SLOT_SIZE;
        bool own = memcmp(candidate + KB_SLOT_KEY_AT, signer->public_key.bytes, KB_PUBLIC_KEY_SIZE) == 0;
        slot = own || kb_slot_is_empty(candidate) ? candidate : slot;
        if (own)
            break;
    }
    if (!slot)
        return kb_fail(KBAKE_ERROR_LIMIT, "%s: an archive holds at most %d signatures", signer->source,
                       KB_SLOTS);
    kb_signed_message(front, message);
    kb_store_le(slot, 4, KB_ED25519);
    memcpy(slot + KB_SLOT_KEY_AT, signer->public_key.bytes, KB_PUBLIC_KEY_SIZE);
    size_t size = KB_SIGNATURE_SIZE;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done =
        context &&
        EVP_DigestSignInit_ex(context, NULL, NULL, kb_crypto_context(), NULL, signer->key, NULL) == 1 &&
        EVP_DigestSign(context, slot + KB_SLOT_SIGNATURE_AT, &size, message, sizeof message) == 1;
    EVP_MD_CTX_free(context);
    return done && kb_slot_verifies(front, slot) ? KBAKE_OK : fail_openssl(signer->source);
}

static kb_bytes take_text(BIO *from, kb_arena *arena) {
    char *data = NULL;
    long size = BIO_get_mem_data(from, &data);
    return kb_copy(arena, (kb_bytes){(const uint8_t *)data, (size_t)size});
}

kb_status kb_generate_key(kb_arena *arena, kb_bytes *out_private, kb_bytes *out_public) {
    EVP_PKEY *key = EVP_PKEY_Q_keygen(kb_crypto_context(), NULL, "ED25519");
    BIO *secret = BIO_new(BIO_s_mem()), *public = BIO_new(BIO_s_mem());
    bool done =
        key && secret && public &&
        PEM_write_bio_PrivateKey_ex(secret, key, NULL, NULL, 0, NULL, NULL, kb_crypto_context(), NULL) == 1 &&
        PEM_write_bio_PUBKEY_ex(public, key, kb_crypto_context(), NULL) == 1;
    if (done)
        *out_private = take_text(secret, arena), *out_public = take_text(public, arena);
    BIO_free(secret);
    BIO_free(public);
    EVP_PKEY_free(key);
    return done ? kb_checked(KBAKE_OK) : fail_openssl("cannot make a key");
}
