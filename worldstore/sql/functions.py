"""The functions that a query may call.

DuckDB's memory and time limits do not reach inside one call of a scalar function, so a caller who is not the admin
gets only those whose output is in proportion to their input.
"""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OPERATORS = _names("""
    + - * / // % ** ^ & | ~ << >> @ !__postfix || && <@ @> <-> <=> ^@ ->> ~~ ~~* ~~~ !~~ !~~* = != < <= > >=
    add subtract multiply divide mod xor if nullif switch greatest least typeof hash error
    like_escape not_like_escape ilike_escape not_ilike_escape
""")
_NUMBERS = _names("""
    abs acos acosh asin asinh atan atan2 atanh binom bit_count cbrt ceil ceiling cos cosh cot degrees even exp
    factorial fdiv floor fmod gamma gcd greatest_common_divisor isfinite isinf isnan lcm least_common_multiple lgamma
    ln log log10 log2 nextafter pi pow power radians random round round_even roundbankers sign signbit sin sinh sqrt
    tan tanh trunc format_bytes formatreadablesize formatreadabledecimalsize to_base
    uuid uuidv4 uuidv7 gen_random_uuid uuid_extract_timestamp uuid_extract_version
""")
_TEXT = _names("""
    ascii base64 bit_length char_length character_length chr concat concat_ws contains decode encode ends_with
    from_base64 from_hex hamming hex instr jaccard lcase left left_grapheme len length length_grapheme lower ltrim md5
    md5_number md5_number_lower md5_number_upper mismatches nfc_normalize octet_length ord overlay position prefix
    regexp_escape regexp_extract regexp_extract_all regexp_full_match regexp_matches regexp_split_to_array
    regexp_split_to_table reverse right right_grapheme rtrim sha1 sha256 split split_part starts_with str_split
    str_split_regex string_split string_split_regex string_to_array strip_accents strlen strpos substr substring
    substring_grapheme suffix to_base64 to_hex translate trim ucase unhex unicode upper url_decode url_encode
    levenshtein editdist3 damerau_levenshtein jaro_similarity jaro_winkler_similarity
    lpad rpad printf format replace regexp_replace
""")
_TIME = _names("""
    age ago century current_date current_localtime current_localtimestamp date_add date_diff date_part date_sub
    date_trunc datediff datepart datesub datetrunc day dayname dayofmonth dayofweek dayofyear days_in_month decade
    epoch epoch_ms epoch_ns epoch_us era get_current_time get_current_timestamp hour isodow isoyear julian last_day
    make_date make_time make_timestamp make_timestamp_ms make_timestamp_ns make_timestamptz microsecond millennium
    millisecond minute month monthname nanosecond normalized_interval now quarter second strftime strptime time_bucket
    timezone timezone_hour timezone_minute to_centuries to_days to_decades to_hours to_microseconds to_millennia
    to_milliseconds to_minutes to_months to_quarters to_seconds to_timestamp to_weeks to_years today
    transaction_timestamp try_strptime week weekday weekofyear year yearweek
""")
_LIST_VERBS = _names("""
    aggr aggregate any_value append apply approx_count_distinct avg bit_and bit_or bit_xor bool_and bool_or cat concat
    contains cosine_distance cosine_similarity count cross_product distance distinct dot_product element entropy
    extract filter first grade_up has has_all has_any histogram indexof inner_product intersect kurtosis last length
    mad max median min mode negative_dot_product negative_inner_product pack pop_back pop_front position prepend
    product push_back push_front reverse reverse_sort sem skewness slice sort stddev_pop stddev_samp string_agg sum
    to_json to_string to_string_comma_default transform unique value var_pop var_samp where zip
""")
_NESTED = {f"{prefix}_{verb}" for prefix in ("list", "array") for verb in _LIST_VERBS} | _names("""
    aggregate apply filter flatten grade_up unnest unlist generate_subscripts cardinality element_at map map_concat
    map_contains map_contains_entry map_contains_value map_entries map_extract map_extract_value map_from_entries
    map_keys map_values row struct_concat struct_contains struct_extract struct_extract_at struct_has struct_indexof
    struct_insert struct_keys struct_pack struct_position struct_update struct_values union_extract union_tag
    union_value enum_code enum_first enum_last enum_range
""")
_JSON = _names("""
    from_json from_json_strict json json_array json_array_length json_contains json_exists json_extract
    json_extract_path json_extract_path_text json_extract_string json_group_array json_group_object
    json_group_structure json_insert json_keys json_merge_patch json_object json_quote json_remove json_replace
    json_set json_strip_nulls json_structure json_transform json_transform_strict json_type json_valid json_value
    row_to_json to_json
""")
_AGGREGATES = _names("""
    any_value approx_count_distinct approx_quantile approx_top_k arbitrary arg_max arg_max_null arg_min arg_min_null
    argmax argmin array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count count_if count_star countif
    covar_pop covar_samp entropy favg first fsum geomean geometric_mean group_concat histogram histogram_exact
    kahan_sum kurtosis kurtosis_pop last list listagg mad max max_by mean median min min_by mode percentile_cont
    percentile_disc product quantile quantile_cont quantile_disc regr_avgx regr_avgy regr_count regr_intercept regr_r2
    regr_slope regr_sxx regr_sxy regr_syy sem skewness stddev stddev_pop stddev_samp string_agg sum sumkahan var_pop
    var_samp variance wavg weighted_avg
    cume_dist dense_rank fill first_value lag last_value lead nth_value ntile percent_rank rank rank_dense row_number
""")

FOR_EVERYONE = _OPERATORS | _NUMBERS | _TEXT | _TIME | _NESTED | _JSON | _AGGREGATES
FOR_NOBODY = _names("setseed nextval setval write_log json_serialize_plan")
"""They change something, or bind SQL that was never inspected."""

ROW_SOURCES = _names("range generate_series unnest json_each json_tree")
CATALOG = _names("duckdb_tables duckdb_views duckdb_columns pragma_table_info pragma_show")
"""Table functions that describe the tables of the query's own connection, which are those its caller may see."""
READ_ANY_TABLE = _names("query_table histogram histogram_values")
"""Table functions, for the admin, whose arguments name tables."""
ADMIN_ROW_SOURCES = _names("repeat repeat_row summary test_all_types pg_timezone_names icu_calendar_names")
ADMIN_CATALOG_PREFIXES = ("duckdb_", "pragma_", "pg_", "sqlite_")
