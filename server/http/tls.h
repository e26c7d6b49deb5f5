/* The certificate and key that HTTPS is served with. */
#ifndef WARPQ_SERVER_HTTP_TLS_H
#define WARPQ_SERVER_HTTP_TLS_H

#include <gnutls/gnutls.h>
#include <uv.h>

#include "proto/error.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* One reading of the two files. It lasts as long as any connection that began with it. */
struct identity;

struct tls {
    const char *cert_path, *key_path;
    struct identity *identity; /* NULL for plain HTTP. */

    uv_work_t reload;
    bool is_reloading, reloads_again;
    struct identity *reloaded; /* These two are the pool's meanwhile. */
    struct error failure;
};

/* Both paths are NULL for plain HTTP. */
enum status tls_open(struct tls *tls, const char *cert_path, const char *key_path,
                     struct error *err);

/* Reads the files again, off the loop. If they are unusable, it logs why and changes nothing. */
void tls_reload(struct tls *tls, uv_loop_t *loop);

/* Before its handshake. Release the result once the session is gone. */
struct identity *tls_equip(const struct tls *tls, gnutls_session_t session);
void identity_release(struct identity *identity);

bool tls_is_valid_for(const struct tls *tls, const char *host);

/* The first host name of the certificate that is no pattern. False if it has none. */
bool tls_first_name(const struct tls *tls, char *name, size_t size);

#endif
