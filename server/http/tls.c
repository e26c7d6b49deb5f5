#include "server/http/tls.h"

#include <gnutls/x509.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/log.h"

struct identity {
    unsigned holders;
    gnutls_x509_crt_t *chain;
    unsigned chain_length;
    gnutls_x509_privkey_t key;
    gnutls_certificate_credentials_t credentials;
};

void identity_release(struct identity *identity)
{
    if (!identity || --identity->holders > 0)
        return;
    if (identity->credentials)
        gnutls_certificate_free_credentials(identity->credentials);
    gnutls_x509_privkey_deinit(identity->key);
    for (unsigned i = 0; i < identity->chain_length; i++)
        gnutls_x509_crt_deinit(identity->chain[i]);
    gnutls_free(identity->chain);
    free(identity);
}

static enum status read_chain(struct identity *identity, const char *path, struct error *err)
{
    gnutls_datum_t pem;
    if (gnutls_load_file(path, &pem) < 0)
        return FAIL_ERRNO(err, "read --tls-cert %s", path);
    unsigned length = 0;
    int result =
        gnutls_x509_crt_list_import2(&identity->chain, &length, &pem, GNUTLS_X509_FMT_PEM, 0);
    gnutls_free(pem.data);
    if (result < 0)
        return FAIL(err, WQ_INVALID,
                    "--tls-cert %s holds no certificate in PEM form, which begins with "
                    "-----BEGIN CERTIFICATE-----",
                    path);
    identity->chain_length = length;
    return WQ_OK;
}

static enum status read_key(struct identity *identity, const char *path, struct error *err)
{
    gnutls_datum_t pem;
    if (gnutls_load_file(path, &pem) < 0)
        return FAIL_ERRNO(err, "read --tls-key %s", path);
    bool is_encrypted = memmem(pem.data, pem.size, "ENCRYPTED", strlen("ENCRYPTED"));
    bool is_key = !is_encrypted && gnutls_x509_privkey_init(&identity->key) == 0 &&
                  gnutls_x509_privkey_import(identity->key, &pem, GNUTLS_X509_FMT_PEM) == 0;
    gnutls_memset(pem.data, 0, pem.size);
    gnutls_free(pem.data);
    if (is_encrypted)
        return FAIL(err, WQ_INVALID,
                    "--tls-key %s is encrypted, and the daemon asks for no password; "
                    "`openssl pkey -in FILE -out NEW` decrypts it",
                    path);
    return is_key ? WQ_OK
                  : FAIL(err, WQ_INVALID,
                         "--tls-key %s holds no private key in PEM form, which begins with a line "
                         "such as -----BEGIN PRIVATE KEY-----",
                         path);
}

static enum status identity_fill(struct identity *identity, const struct tls *tls,
                                 struct error *err)
{
    TRY(read_chain(identity, tls->cert_path, err));
    TRY(read_key(identity, tls->key_path, err));
    int result = gnutls_certificate_allocate_credentials(&identity->credentials);
    if (result == 0)
        result = gnutls_certificate_set_x509_key(identity->credentials, identity->chain,
                                                 (int)identity->chain_length, identity->key);
    if (result == GNUTLS_E_CERTIFICATE_KEY_MISMATCH)
        return FAIL(err, WQ_INVALID, "--tls-key %s does not match the first certificate in %s",
                    tls->key_path, tls->cert_path);
    return result >= 0 ? WQ_OK
                       : FAIL(err, WQ_INVALID, "cannot serve with --tls-cert %s: %s",
                              tls->cert_path, gnutls_strerror(result));
}

static enum status identity_read(const struct tls *tls, struct identity **read, struct error *err)
{
    struct identity *identity = NEW(struct identity);
    identity->holders = 1;
    enum status status = identity_fill(identity, tls, err);
    *read = status == WQ_OK ? identity : NULL;
    if (status != WQ_OK)
        identity_release(identity);
    return status;
}

static void adopt(struct tls *tls, struct identity *identity)
{
    identity_release(tls->identity);
    tls->identity = identity;
    time_t end = gnutls_x509_crt_get_expiration_time(identity->chain[0]);
    char text[CLOCK_TEXT_SIZE];
    clock_format((int64_t)end * 1000000, text);
    if (end < time(NULL))
        log_warning("the certificate in %s expired at %s", tls->cert_path, text);
    else
        log_info("using the certificate in %s, which is valid until %s", tls->cert_path, text);
}

enum status tls_open(struct tls *tls, const char *cert_path, const char *key_path,
                     struct error *err)
{
    *tls = (struct tls){.cert_path = cert_path, .key_path = key_path};
    if (!cert_path != !key_path)
        return FAIL(err, WQ_INVALID, "%s needs %s as well", cert_path ? "--tls-cert" : "--tls-key",
                    cert_path ? "--tls-key" : "--tls-cert");
    if (!cert_path)
        return WQ_OK;
    struct identity *identity = NULL;
    TRY(identity_read(tls, &identity, err));
    adopt(tls, identity);
    return WQ_OK;
}

static void read_again(uv_work_t *work)
{
    struct tls *tls = CONTAINER_OF(work, struct tls, reload);
    identity_read(tls, &tls->reloaded, &tls->failure);
}

static void was_read_again(uv_work_t *work, int result)
{
    (void)result;
    struct tls *tls = CONTAINER_OF(work, struct tls, reload);
    tls->is_reloading = false;
    if (tls->reloaded)
        adopt(tls, tls->reloaded);
    else
        log_error("keeping the certificate in use: %s", tls->failure.message);
    if (tls->reloads_again)
        tls_reload(tls, work->loop);
}

void tls_reload(struct tls *tls, uv_loop_t *loop)
{
    tls->reloads_again = tls->is_reloading;
    if (!tls->is_reloading)
        uv_queue_work(loop, &tls->reload, read_again, was_read_again);
    tls->is_reloading = true;
}

struct identity *tls_equip(const struct tls *tls, gnutls_session_t session)
{
    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->identity->credentials);
    tls->identity->holders++;
    return tls->identity;
}

bool tls_is_valid_for(const struct tls *tls, const char *host)
{
    return gnutls_x509_crt_check_hostname(tls->identity->chain[0], host);
}

bool tls_first_name(const struct tls *tls, char *name, size_t size)
{
    for (unsigned i = 0;; i++) {
        size_t room = size;
        int kind =
            gnutls_x509_crt_get_subject_alt_name(tls->identity->chain[0], i, name, &room, NULL);
        if (kind < 0)
            return false;
        if (kind == GNUTLS_SAN_DNSNAME && *name != '*')
            return true;
    }
}
