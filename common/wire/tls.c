// SPDX-License-Identifier: MIT
#include "common/wire/tls.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"

#define KEY_BYTES_MIN 32
#define KEY_FILE_MAX (4 * KIB)
#define KEY_IDENTITY "wisp"
/* A shared key is tied to one hash, so only the suites with that hash are offered. */
#define SUITES "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256"

static int key_slot;

struct credentials credentials_of_json(const json_t *options)
{
	return (struct credentials){ json_get_string(options, "key_file"),
				     json_get_string(options, "cert"),
				     json_get_string(options, "key"),
				     json_get_string(options, "ca") };
}

static void forget_key(void *context, void *key, CRYPTO_EX_DATA *data, int slot, long number,
		       void *pointer)
{
	if (key)
		explicit_bzero(key, SHA256_DIGEST_LENGTH);
	free(key);
}

static void make_key_slot(void)
{
	key_slot = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, forget_key);
}

static unsigned int give_key(SSL *tls, u8 *key)
{
	memcpy(key, SSL_CTX_get_ex_data(SSL_get_SSL_CTX(tls), key_slot), SHA256_DIGEST_LENGTH);
	return SHA256_DIGEST_LENGTH;
}

static unsigned int offer_key(SSL *tls, const char *hint, char *identity, unsigned int identity_max,
			      u8 *key, unsigned int key_max)
{
	snprintf(identity, identity_max, KEY_IDENTITY);
	return give_key(tls, key);
}

static unsigned int find_key(SSL *tls, const char *identity, u8 *key, unsigned int key_max)
{
	return string_is(identity, KEY_IDENTITY) ? give_key(tls, key) : 0;
}

static int use_key_file(SSL_CTX *context, const char *path, bool is_collector)
{
	static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
	autotext struct text secret = {};
	int error = file_read(AT_FDCWD, path, KEY_FILE_MAX, &secret);

	if (error)
		return error;
	while (secret.length && strchr(" \t\r\n", secret.bytes[secret.length - 1]))
		secret.length--;
	if (secret.length < KEY_BYTES_MIN)
		return fail(-EINVAL,
			    "the key in '%s' has fewer than %d bytes; make one with "
			    "'wisp-collectord --new-key FILE'",
			    path, KEY_BYTES_MIN);
	CRYPTO_THREAD_run_once(&once, make_key_slot);
	SSL_CTX_set_ex_data(
		context, key_slot,
		SHA256((u8 *)secret.bytes, secret.length, zalloc(SHA256_DIGEST_LENGTH)));
	explicit_bzero(secret.bytes, secret.length);
	if (is_collector)
		SSL_CTX_set_psk_server_callback(context, find_key);
	else
		SSL_CTX_set_psk_client_callback(context, offer_key);
	return 0;
}

static const char *reason_of(unsigned long code)
{
	if (ERR_SYSTEM_ERROR(code))
		return strerror(ERR_GET_REASON(code));
	return ERR_reason_error_string(code) ?: "no reason is known";
}

static int refuse_file(const char *path, const char *what)
{
	return fail(-EINVAL, "cannot use '%s' as %s in PEM form: %s", path, what,
		    reason_of(ERR_get_error()));
}

static int use_certificates(SSL_CTX *context, const struct credentials *credentials)
{
	/* A daemon has nobody to ask for a passphrase. */
	SSL_CTX_set_default_passwd_cb_userdata(context, (void *)"");
	if (!SSL_CTX_use_certificate_chain_file(context, credentials->cert))
		return refuse_file(credentials->cert, "a certificate");
	if (!SSL_CTX_use_PrivateKey_file(context, credentials->key, SSL_FILETYPE_PEM) ||
	    !SSL_CTX_check_private_key(context))
		return refuse_file(credentials->key, "that certificate's unencrypted key");
	if (!SSL_CTX_load_verify_file(context, credentials->ca))
		return refuse_file(credentials->ca, "an authority's certificate");
	return 0;
}

int tls_context_new(const struct credentials *credentials, bool is_collector, SSL_CTX **result)
{
	int parts = !!credentials->cert + !!credentials->key + !!credentials->ca, error;
	autotls SSL_CTX *context = NULL;

	*result = NULL;
	if (parts && (parts < 3 || credentials->key_file))
		return fail(-EINVAL, "give either --key-file, or all of --cert, --key and --ca");
	if (!parts && !credentials->key_file)
		return 0;
	ERR_clear_error();
	/* Its clean-up at exit would pull the library from under threads that still use it. */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
	context = SSL_CTX_new(is_collector ? TLS_server_method() : TLS_client_method());
	if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) ||
	    !SSL_CTX_set_ciphersuites(context, SUITES))
		return fail(-ENOTSUP, "OpenSSL has no TLS 1.3: %s", reason_of(ERR_get_error()));
	/*
	 * With a shared key, the collector has no certificate and the client trusts no authority.
	 * So no handshake can end without the key.
	 */
	if (parts || !is_collector)
		SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT,
				   NULL);
	SSL_CTX_set_num_tickets(context, 0);
	SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	/* Frames say where they end, so a cut is noticed without TLS's farewell. */
	SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
	SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
	SSL_CTX_set_read_ahead(context, true);
	error = parts ? use_certificates(context, credentials) :
			use_key_file(context, credentials->key_file, is_collector);
	if (!error)
		*result = steal(context);
	return error;
}

void tls_context_cleanup(SSL_CTX **context)
{
	SSL_CTX_free(*context);
}

int tls_new_key_file(const char *path)
{
	autoclose int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	autotext struct text line = {};
	u8 key[KEY_BYTES_MIN];

	if (fd < 0)
		return fail_errno("cannot create the key file '%s'", path);
	arc4random_buf(key, sizeof(key));
	for (size_t i = 0; i < sizeof(key); i++)
		text_printf(&line, "%02x", key[i]);
	text_add_string(&line, "\n");
	if ((errno = -write_all(fd, line.bytes, line.length)) || fsync(fd))
		return fail_errno("cannot write the key file '%s'", path);
	return 0;
}

int tls_failure(SSL *tls)
{
	unsigned long code = ERR_get_error();
	long verdict = SSL_get_verify_result(tls);

	if (verdict != X509_V_OK)
		return fail(-EACCES,
			    "its certificate is not trusted (%s); check --ca and its names",
			    X509_verify_cert_error_string(verdict));
	if (SSL_is_server(tls) && ERR_GET_REASON(code) == SSL_R_BINDER_DOES_NOT_VERIFY)
		return fail(-EACCES, "it has the wrong key");
	if (!SSL_is_server(tls) && ERR_GET_REASON(code) == SSL_R_WRONG_VERSION_NUMBER)
		return fail(-EACCES, "it does not use TLS; give both sides a key, or neither");
	if (!SSL_is_server(tls) && ERR_GET_REASON(code) >= SSL_AD_REASON_OFFSET)
		return fail(
			-EACCES,
			"it does not accept this key or certificate (%s); use one that it knows",
			reason_of(code));
	return fail(-EPROTO, "TLS failed: %s", reason_of(code));
}

char *tls_peer_name(SSL *tls)
{
	X509 *certificate = tls ? SSL_get0_peer_certificate(tls) : NULL;
	char name[256] = "";
	int length;

	if (!certificate)
		return NULL;
	length = X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name,
					   sizeof(name));
	return string_copy(length == (int)strlen(name) ? name : "");
}
