/* SPDX-License-Identifier: MIT */
/* TLS 1.3, in which both sides prove themselves: by a shared key, or by certificates. */
#ifndef WISP_COMMON_WIRE_TLS_H
#define WISP_COMMON_WIRE_TLS_H

#include <openssl/ssl.h>

#include "common/base/json.h"
#include "common/base/memory.h"

/* Paths: the first, or the other three, or none. */
struct credentials {
	const char *key_file;
	const char *cert;
	const char *key;
	const char *ca;
};

/* It borrows the strings from @options, which has them under the same names. */
struct credentials credentials_of_json(const json_t *options);

/* Reads the files. Without credentials, the context is NULL. */
int tls_context_new(const struct credentials *credentials, bool is_collector, SSL_CTX **context);
DEFINE_CLEANUP(SSL_CTX, SSL_CTX_free)
#define autotls __attribute__((cleanup(cleanup_SSL_CTX_free)))

/* Writes a random shared key that only its owner can read. Never replaces a file. */
int tls_new_key_file(const char *path);

/* Sets the error line from OpenSSL's. Gives -EACCES if either side refused the other. */
int tls_failure(SSL *tls);

/* The common name in the peer's certificate, or NULL if it used none. The caller frees it. */
char *tls_peer_name(SSL *tls);

#endif
