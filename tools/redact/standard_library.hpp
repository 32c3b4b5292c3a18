// The names in Python's standard library, as alternatives of a pattern. A project may have a lib/python3.N of its own.
#pragma once

namespace cuhang::redact {

inline constexpr const char* standard_packages =
    "_pyrepl|asyncio|collections|compression|concurrent|ctypes|curses|dbm|distutils|email|encodings|ensurepip|html|"
    "http|importlib|json|lib2to3|logging|multiprocessing|pathlib|pydoc_data|re|sqlite3|string|sysconfig|tkinter|"
    "tomllib|unittest|urllib|venv|wsgiref|xml|xmlrpc|zipfile|zoneinfo";

inline constexpr const char* standard_modules =
    "__future__|_abc|_aix_support|_ast|_asyncio|_bisect|_blake2|_bootsubprocess|_bz2|_codecs|_codecs_cn|_codecs_hk|"
    "_codecs_iso2022|_codecs_jp|_codecs_kr|_codecs_tw|_collections|_collections_abc|_colorize|_compat_pickle|_"
    "compression|"
    "_contextvars|_crypt|_csv|_ctypes|_curses|_curses_panel|_datetime|_dbm|_decimal|_elementtree|_frozen_importlib|"
    "_frozen_importlib_external|_functools|_gdbm|_hashlib|_heapq|_imp|_interpreters|_io|_json|_locale|_lsprof|_lzma|"
    "_markupbase|_md5|_multibytecodec|_multiprocessing|_opcode|_operator|_osx_support|_pickle|_posixshmem|"
    "_posixsubprocess|_py_abc|_py_warnings|_pydatetime|_pydecimal|_pyio|_pylong|_queue|_random|_sha1|_sha2|_sha256|"
    "_sha3|_sha512|_signal|_sitebuiltins|_socket|_sqlite3|_sre|_ssl|_stat|_statistics|_string|_strptime|_struct|"
    "_symtable|_thread|_threading_local|_tkinter|_tokenize|_tracemalloc|_typing|_uuid|_warnings|_weakref|_weakrefset|"
    "_zoneinfo|_zstd|abc|aifc|annotationlib|argparse|array|ast|asynchat|asyncore|atexit|audioop|base64|bdb|binascii|"
    "bisect|builtins|bz2|cProfile|calendar|cgi|cgitb|chunk|cmath|cmd|code|codecs|codeop|colorsys|compileall|"
    "configparser|contextlib|contextvars|copy|copyreg|crypt|csv|dataclasses|datetime|decimal|difflib|dis|doctest|"
    "enum|errno|faulthandler|fcntl|filecmp|fileinput|fnmatch|fractions|ftplib|functools|gc|genericpath|getopt|"
    "getpass|gettext|glob|graphlib|grp|gzip|hashlib|heapq|hmac|imaplib|imghdr|imp|inspect|io|ipaddress|itertools|"
    "keyword|linecache|locale|lzma|mailbox|mailcap|marshal|math|mimetypes|mmap|modulefinder|netrc|nis|nntplib|"
    "ntpath|nturl2path|numbers|opcode|operator|optparse|os|ossaudiodev|pathlib|pdb|pickle|pickletools|pipes|pkgutil|"
    "platform|plistlib|poplib|posix|posixpath|pprint|profile|pstats|pty|pwd|py_compile|pyclbr|pydoc|pyexpat|queue|"
    "quopri|random|re|readline|reprlib|resource|rlcompleter|runpy|sched|secrets|select|selectors|shelve|shlex|"
    "shutil|signal|site|smtpd|smtplib|sndhdr|socket|socketserver|spwd|sre_compile|sre_constants|sre_parse|ssl|stat|"
    "statistics|string|stringprep|struct|subprocess|sunau|symtable|sys|sysconfig|syslog|tabnanny|tarfile|telnetlib|"
    "tempfile|termios|textwrap|threading|time|timeit|token|tokenize|trace|traceback|tracemalloc|tty|types|typing|"
    "unicodedata|uu|uuid|warnings|wave|weakref|webbrowser|xdrlib|zipapp|zipfile|zipimport|zlib";

}  // namespace cuhang::redact
