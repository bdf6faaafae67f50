#include "pack/signing.h"

#include "base/text.h"

#include <openssl/pem.h>

kb_status kb_signers_load(const kb_strings *sources, kb_arena *arena, kb_signers *out_signers) {
    *out_signers = (kb_signers){0};
    if (sources->count > KB_SLOTS)
        return kb_fail(KBAKE_ERROR_LIMIT, "an archive holds at most %d signatures", KB_SLOTS);
    for (size_t i = 0; i < sources->count; i++) {
        KB_ADD(arena, *out_signers, (kb_signer){0});
        KB_TRY(i < out_signers->count ? kb_key_load(sources->at[i], arena, &out_signers->at[i])
                                      : KBAKE_ERROR_MEMORY);
    }
    kb_keys_leave_environment(sources);
    return KBAKE_OK;
}

void kb_signers_free(kb_signers *signers) {
    KB_EACH (signer, *signers) {
        EVP_PKEY_free(signer->key);
        kb_pkcs11_close(signer->token);
    }
    *signers = (kb_signers){0};
}

static kb_status sign_message(const kb_signer *signer, kb_bytes message,
                              uint8_t signature[KB_SIGNATURE_SIZE]) {
    if (signer->token)
        return kb_pkcs11_sign(signer->token, message, signature)
                   ? kb_fail(KBAKE_ERROR_IO, "%s: %s", signer->source, kb_error())
                   : KBAKE_OK;
    size_t size = KB_SIGNATURE_SIZE;
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    bool done = context &&
                EVP_DigestSignInit_ex(context, NULL, NULL, signer->library, NULL, signer->key, NULL) == 1 &&
                EVP_DigestSign(context, signature, &size, message.data, message.size) == 1;
    EVP_MD_CTX_free(context);
    return done ? KBAKE_OK : kb_fail_openssl(signer->source);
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
    KB_TRY(sign_message(signer, (kb_bytes){message, sizeof message}, slot + KB_SLOT_SIGNATURE_AT));
    return kb_slot_verifies(front, slot)
               ? KBAKE_OK
               : kb_fail(KBAKE_ERROR_IO, "%s: its signature does not match its public key", signer->source);
}

kb_status kb_unsign(const char *key_id, kb_front *front) {
    uint8_t *end = front->signatures + KB_SIGNATURES_SIZE;
    char id[KB_KEY_ID_SIZE];
    for (uint8_t *slot = front->signatures; slot < end; slot += KB_SLOT_SIZE)
        if (!kb_slot_is_empty(slot) && kb_same_folded(kb_key_id(slot + KB_SLOT_KEY_AT, id), key_id)) {
            memmove(slot, slot + KB_SLOT_SIZE, (size_t)(end - slot) - KB_SLOT_SIZE);
            memset(end - KB_SLOT_SIZE, 0, KB_SLOT_SIZE);
            return KBAKE_OK;
        }
    return kb_fail(KBAKE_ERROR_NOT_FOUND, "no signature is by key %s", key_id);
}

kb_strings kb_key_ids(const kb_front *front, kb_arena *arena) {
    kb_strings ids = {0};
    char id[KB_KEY_ID_SIZE];
    for (size_t at = 0; at < KB_SIGNATURES_SIZE; at += KB_SLOT_SIZE)
        if (!kb_slot_is_empty(front->signatures + at))
            kb_strings_add(arena, &ids,
                           kb_strdup(arena, kb_key_id(front->signatures + at + KB_SLOT_KEY_AT, id)));
    return ids;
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
    return done ? kb_memory_status() : kb_fail_openssl("cannot make a key");
}

const char *kb_trust_as_pem(const kb_trust *trust, kb_arena *arena) {
    BIO *pem = BIO_new(BIO_s_mem());
    KB_EACH (each, *trust) {
        EVP_PKEY *key = EVP_PKEY_new_raw_public_key_ex(kb_crypto_context(), "ED25519", NULL, each->bytes,
                                                       sizeof each->bytes);
        if (!pem || !key || !PEM_write_bio_PUBKEY_ex(pem, key, kb_crypto_context(), NULL))
            kb_note_crypto_failure();
        EVP_PKEY_free(key);
    }
    char *text = NULL;
    long size = pem ? BIO_get_mem_data(pem, &text) : 0;
    const char *copy = size > 0 ? kb_strndup(arena, text, (size_t)size) : "";
    BIO_free(pem);
    return copy;
}
