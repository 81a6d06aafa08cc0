// SPDX-License-Identifier: MIT
#include "common/elf/binaries.h"

#include <glob.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/path.h"
#include "common/proc/mapped_file.h"
#include "common/proc/process.h"

#define COMMAND_FOLDERS "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
#define MULTIARCH_FOLDERS "/usr/lib/" WISP_TRIPLET ":/lib/" WISP_TRIPLET
#define LIBRARY_FOLDERS "/usr/local/lib:" MULTIARCH_FOLDERS ":/usr/lib64:/lib64:/usr/lib"

void binaries_free(struct binaries *files)
{
	vector_for_each(image, &files->images)
		image_close(*image);
	free(files->images.items);
	*files = (struct binaries){};
}

/* Takes the image, and gives it or the one that is known for the same file. */
static struct image *keep(struct binaries *files, struct image *image)
{
	vector_for_each(known, &files->images) {
		if ((*known)->key == image->key) {
			image_close(image);
			return *known;
		}
	}
	return *vector_add(&files->images) = image;
}

static int binaries_add(struct binaries *files, const char *path, struct image **image)
{
	int error = image_open("", path, image);

	if (!error)
		*image = keep(files, *image);
	return error;
}

static bool append(image_list *list, struct image *image)
{
	vector_for_each(known, list)
		if (*known == image)
			return false;
	*vector_add(list) = image;
	return true;
}

void binaries_add_mapped(struct binaries *files, pid_t pid, const struct code_map *map,
			 image_list *found)
{
	struct image *image = map->inode ? process_open_mapped(pid, map) : NULL;

	if (image)
		append(found, keep(files, image));
}

int binaries_add_process(struct binaries *files, pid_t pid, image_list *found)
{
	automaps struct code_maps maps = {};
	int error = process_read_maps(pid, true, &maps);

	vector_for_each(map, &maps)
		binaries_add_mapped(files, pid, map, found);
	return error;
}

/* The first ELF file in one of @folders whose name is @name followed by the pattern @ending. */
static struct image *search(struct binaries *files, const char *folders, const char *name,
			    const char *ending)
{
	autofree char *list = string_copy(folders);
	struct image *image = NULL;
	char *rest = list, *folder;

	while (!image && (folder = strsep(&rest, ":"))) {
		autofree char *pattern = string_printf("%s/%s%s", folder, name, ending);
		glob_t matches;

		if (*folder != '/' || glob(pattern, 0, NULL, &matches))
			continue;
		for (size_t i = 0; !image && i < matches.gl_pathc; i++)
			binaries_add(files, matches.gl_pathv[i], &image);
		globfree(&matches);
	}
	return image;
}

static const char *command_folders(void)
{
	return getenv("PATH") ?: COMMAND_FOLDERS;
}

/* The next string with this tag in the dynamic section, from entry *@at on, or NULL. */
static const char *next_dynamic(const struct image *image, s64 tag, int *at)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_section(image, ".dynamic", &header), NULL);
	GElf_Dyn entry;

	while (data && data->d_buf && gelf_getdyn(data, (*at)++, &entry))
		if (entry.d_tag == tag)
			return elf_strptr(image->elf, header.sh_link, entry.d_un.d_val);
	return NULL;
}

static void library_folders(const struct image *image, struct text *folders)
{
	const char *own = next_dynamic(image, DT_RUNPATH, &(int){ 0 })	     ?:
				  next_dynamic(image, DT_RPATH, &(int){ 0 }) ?:
									       "";
	int folder = strrchr(image->path, '/') - image->path;

	for (const char *origin; (origin = strstr(own, "$ORIGIN"));
	     own = origin + strlen("$ORIGIN"))
		text_printf(folders, "%.*s%.*s", (int)(origin - own), own, folder, image->path);
	text_printf(folders, "%s:" LIBRARY_FOLDERS, own);
}

static void add_with_libraries(struct binaries *files, struct image *image, image_list *found)
{
	autotext struct text folders = {};
	const char *name;

	if (!image || !append(found, image) || !strchr(image->path, '/'))
		return;
	library_folders(image, &folders);
	for (int at = 0; (name = next_dynamic(image, DT_NEEDED, &at));)
		add_with_libraries(
			files, search(files, *name == '/' ? "/" : folders.bytes, name, ""), found);
}

static struct image *interpreter_of(struct binaries *files, const char *script)
{
	autoclose int fd = open(script, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char start[256] = {}, program[256], argument[256];
	struct image *image = NULL;
	int words;

	if (read(fd, start, sizeof(start) - 1) < 0)
		return NULL;
	words = sscanf(start, "#! %255s%*[ \t]%255s", program, argument);
	if (words == 2 && string_is(basename(program), "env"))
		return search(files, command_folders(), argument, "");
	if (words > 0)
		binaries_add(files, program, &image);
	return image;
}

void binaries_add_program(struct binaries *files, const char *path, image_list *found)
{
	autofree char *real = realpath(path, NULL);
	struct image *image;

	if (binaries_add(files, real ?: path, &image))
		image = interpreter_of(files, path);
	add_with_libraries(files, image, found);
}

/* libc goes by that name as libc.so.6, and as libc-2.31.so. */
static bool goes_by(const struct image *image, const char *name)
{
	const char *rest = string_after(basename(image->path), name);

	return rest && (!*rest || *rest == '.' || (*rest == '-' && strchr("0123456789", rest[1])));
}

/* Even an absolute link stays inside the process's root, from Linux 5.6 on. */
static int open_as_process(pid_t pid, const char *path)
{
	autofree char *root_path = string_printf("/proc/%d/root", pid);
	autofree char *whole = string_printf("%s%s", root_path, path);
	autoclose int root = open(root_path, O_PATH | O_CLOEXEC);
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int fd = syscall(SYS_openat2, root, path, &how, sizeof(how));

	return fd >= 0 || errno == ENOENT ? fd : open(whole, how.flags);
}

/* @path without links, as /proc/PID/maps would show it; or NULL if there is no such file. */
static char *resolve(pid_t pid, const char *path)
{
	autoclose int fd = open_as_process(pid, path);
	autofree char *link = string_printf("/proc/self/fd/%d", fd);
	char real[PATH_MAX] = {};

	return readlink(link, real, sizeof(real) - 1) > 0 ? string_copy(real) : NULL;
}

/* An upgrade points a library's usual name at a new file, and may leave the old one beside it. */
static struct image *open_if_named(pid_t pid, const struct code_map *map, const char *real,
				   const char *folder, const char *name)
{
	autofree char *path = code_map_path(map);
	const char *rest = string_after(path, folder);
	bool is_beside = rest && *rest == '/' && !strchr(rest + 1, '/');
	bool is_named = string_is(path, real) || (is_beside && string_is(rest + 1, name));
	autoimage struct image *image =
		is_named || is_beside ? process_open_mapped(pid, map) : NULL;

	if (image && (is_named || string_is(next_dynamic(image, DT_SONAME, &(int){ 0 }), name)))
		return steal(image);
	return NULL;
}

/* Whether @pid or a descendant runs a file that is or was at @path. They may have several. */
static bool add_mapped_from(struct binaries *files, const char *path, pid_t pid, image_list *found)
{
	autofree char *folder = path_parent(path);
	autofree char *real = resolve(pid, path), *real_folder = resolve(pid, folder);
	automaps struct code_maps maps = {};
	autofree pid_list family = {};
	bool is_mapped = false;

	process_family(pid, &family);
	vector_for_each(each, &family) {
		process_read_maps(*each, true, &maps);
		vector_for_each(map, &maps) {
			struct image *image = open_if_named(*each, map, real, real_folder ?: folder,
							    path_last_name(path));

			if (image)
				append(found, keep(files, image));
			is_mapped |= !!image;
		}
	}
	return is_mapped;
}

static int add_by_path(struct binaries *files, const char *path, pid_t pid, image_list *found)
{
	autofree char *root = pid ? string_printf("/proc/%d/root", pid) : string_copy("");
	autoclose int fd = pid ? open_as_process(pid, path) : -1;
	bool is_outside = !pid || (fd < 0 && errno == ENOENT);
	struct image *image;
	int error = 0;

	if (pid && add_mapped_from(files, path, pid, found))
		return 0;
	/* Where it cannot be reopened, opening it by name says why. */
	if (fd < 0 || image_reopen(fd, root, path, &image))
		error = image_open(is_outside ? "" : root, path, &image);
	if (!error)
		append(found, keep(files, image));
	return error;
}

int binaries_named(struct binaries *files, const char *path, pid_t pid, const image_list *own,
		   image_list *found)
{
	size_t before = found->count;
	struct image *image;

	if (strchr(path, '/'))
		return add_by_path(files, path, pid, found);
	vector_for_each(each, own)
		if (!*path || goes_by(*each, path))
			append(found, *each);
	if (!*path || found->count > before)
		return 0;
	image = search(files, command_folders(), path, "")	 ?:
			search(files, LIBRARY_FOLDERS, path, "") ?:
			search(files, LIBRARY_FOLDERS, path, ".so*");
	if (!image)
		return fail(-ENOENT, "there is no command or library '%s'; give its whole path",
			    path);
	append(found, image);
	return 0;
}
