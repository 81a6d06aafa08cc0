// SPDX-License-Identifier: MIT
#include "common/wire/tls.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/memory.h"
#include "common/base/units.h"
#include "core/cursor.h"

#define KEY_BYTES_MIN 32
#define KEY_FILE_MAX (4 * KIB)
#define UTF8_MARK "\xef\xbb\xbf"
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

static bool is_blank(u8 byte)
{
	return byte && strchr(" \t\r\n", byte);
}

/* Without what editors and pasting put around it. */
static struct cursor key_in(const struct text *file)
{
	struct cursor key = cursor_over(file->bytes, file->length);

	if (string_after(file->bytes, UTF8_MARK))
		cursor_take(&key, strlen(UTF8_MARK));
	while (key.left && is_blank(*key.at))
		cursor_take(&key, 1);
	while (key.left && is_blank(key.at[key.left - 1]))
		key.left--;
	return key;
}

static const char *reason_of(unsigned long code)
{
	if (ERR_SYSTEM_ERROR(code))
		return strerror(ERR_GET_REASON(code));
	return ERR_reason_error_string(code) ?: "no reason is known";
}

static int use_key_file(SSL_CTX *context, const char *path, bool is_collector)
{
	static CRYPTO_ONCE once = CRYPTO_ONCE_STATIC_INIT;
	autotext struct text secret = {};
	int error = file_read(AT_FDCWD, path, KEY_FILE_MAX, &secret);
	autofree u8 *digest = zalloc(SHA256_DIGEST_LENGTH);
	struct cursor key;

	if (error)
		return error;
	key = key_in(&secret);
	if (key.left < KEY_BYTES_MIN)
		return fail(-EINVAL,
			    "the key in '%s' has fewer than %d bytes; make one with "
			    "'wisp-collectord --new-key FILE'",
			    path, KEY_BYTES_MIN);
	if (!CRYPTO_THREAD_run_once(&once, make_key_slot) || key_slot < 0 ||
	    !SHA256(key.at, key.left, digest) || !SSL_CTX_set_ex_data(context, key_slot, digest))
		return fail(-ENOTSUP, "OpenSSL cannot take the key in '%s': %s", path,
			    reason_of(ERR_get_error()));
	digest = NULL; /* the context has it */
	explicit_bzero(secret.bytes, secret.length);
	if (is_collector)
		SSL_CTX_set_psk_server_callback(context, find_key);
	else
		SSL_CTX_set_psk_client_callback(context, offer_key);
	return 0;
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
	/*
	 * Its clean-up at exit would pull the library from under threads that still use it. Only
	 * the process's first call to OpenSSL can turn that off.
	 */
	OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL);
	ERR_clear_error();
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

/* Each part of OpenSSL numbers its own reasons. */
static bool has_reason(unsigned long code, int reason)
{
	return ERR_GET_LIB(code) == ERR_LIB_SSL && ERR_GET_REASON(code) == reason;
}

/* Whether the peer sent an alert about who we are, rather than about damage or its own trouble. */
static bool is_refusal(unsigned long code)
{
	static const int alerts[] = { SSL_AD_HANDSHAKE_FAILURE,	      SSL_AD_BAD_CERTIFICATE,
				      SSL_AD_UNSUPPORTED_CERTIFICATE, SSL_AD_CERTIFICATE_REVOKED,
				      SSL_AD_CERTIFICATE_EXPIRED,     SSL_AD_CERTIFICATE_UNKNOWN,
				      SSL_AD_ILLEGAL_PARAMETER,	      SSL_AD_UNKNOWN_CA,
				      SSL_AD_ACCESS_DENIED,	      SSL_AD_DECRYPT_ERROR,
				      SSL_AD_UNKNOWN_PSK_IDENTITY,    SSL_AD_CERTIFICATE_REQUIRED };

	for (size_t i = 0; i < ARRAY_SIZE(alerts); i++)
		if (has_reason(code, SSL_AD_REASON_OFFSET + alerts[i]))
			return true;
	return false;
}

int tls_failure(SSL *tls)
{
	unsigned long code = ERR_get_error();
	long verdict = SSL_get_verify_result(tls);

	if (verdict != X509_V_OK)
		return fail(-EACCES,
			    "its certificate is not trusted (%s); check --ca and its names",
			    X509_verify_cert_error_string(verdict));
	if (SSL_is_server(tls) && has_reason(code, SSL_R_BINDER_DOES_NOT_VERIFY))
		return fail(-EACCES, "it has the wrong key");
	if (!SSL_is_server(tls) && has_reason(code, SSL_R_WRONG_VERSION_NUMBER))
		return fail(-EACCES, "it does not use TLS; give both sides a key, or neither");
	if (!SSL_is_server(tls) && is_refusal(code))
		return fail(
			-EACCES,
			"it does not accept this key or certificate (%s); use one that it knows",
			reason_of(code));
	return fail(-EPROTO, "TLS failed: %s", reason_of(code));
}

char *tls_peer_name(SSL *tls)
{
	X509 *certificate = tls ? SSL_get0_peer_certificate(tls) : NULL;
	const X509_NAME *subject;
	u8 *text = NULL;
	int index, length;
	char *name;

	if (!certificate)
		return NULL;
	subject = X509_get_subject_name(certificate);
	index = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
	/* With two, there is no telling which the authority vouched for. */
	if (index < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, index) >= 0)
		return string_copy("");
	length = ASN1_STRING_to_UTF8(&text,
				     X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index)));
	name = string_copy(length > 0 && !memchr(text, 0, length) ? (char *)text : "");
	OPENSSL_free(text);
	return name;
}
