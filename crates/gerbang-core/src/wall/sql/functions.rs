//! Well-known functions that write, wait, reach files or other servers, or run a string as SQL. No list can know a
//! database's own functions. A final `*` stands for any ending.

use super::lexer::Token;

/// Of PostgreSQL and its usual extensions, which can also be called like a field: `(pid).pg_cancel_backend`.
const POSTGRESQL: &str = "nextval setval set_config setseed txid_current pg_current_xact_id pg_export_snapshot \
    pg_terminate_backend pg_cancel_backend pg_reload_conf pg_rotate_logfile* pg_promote pg_notify pg_sleep* \
    pg_advisory_* pg_try_advisory_* pg_log_* pg_logical_* pg_replication_origin_* pg_replication_slot_advance \
    pg_sync_replication_slots pg_create_* pg_copy_* pg_drop_* pg_switch_* pg_backup_* pg_start_backup pg_stop_backup \
    pg_wal_replay_* pg_stat_reset* pg_stat_statements_reset pg_import_system_collations pg_restore_* pg_clear_* \
    pg_read_file* pg_read_binary_file pg_stat_file pg_ls_* pg_logdir_ls pg_file_write pg_file_rename pg_file_sync \
    pg_file_unlink pg_prewarm pg_buffercache_evict* pg_truncate_visibility_map pg_background_* heap_force_* \
    brin_summarize_* brin_desummarize_range gin_clean_pending_list \
    lo_close lo_creat lo_create lo_export lo_from_bytea lo_get lo_import lo_lseek* lo_open lo_put lo_tell* \
    lo_truncate* lo_unlink loread lowrite \
    dblink* postgres_fdw_disconnect* query_to_xml* cursor_to_xml* ts_stat ts_rewrite crosstab* connectby xpath_table \
    http_get http_post http_put http_patch http_delete http_head http_set_curlopt";
/// These count only when they are called, since a column may well have such a name.
const CALLED: &str = "http schedule schedule_in_database unschedule \
    load_file sleep benchmark get_lock release_lock release_all_locks sys_exec sys_eval sys_set \
    master_pos_wait source_pos_wait master_gtid_wait wait_for_executed_gtid_set group_replication_* \
    load_extension readfile writefile edit eval fts3_tokenizer optimize zipfile";
/// SQLite runs these when it reads them as tables, even by a name in single quotes.
const TABLES: &str = "pragma_optimize fsdir";

/// The entry that a name matches, between these tokens.
pub(super) fn with_effect(before: Option<Token<'_>>, name: &str, after: Option<Token<'_>>) -> Option<&'static str> {
    let matches = |entry: &&str| match entry.strip_suffix('*') {
        Some(start) => name.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start)),
        None => name.eq_ignore_ascii_case(entry),
    };
    let lists: &[&'static str] = match (before, after) {
        (_, Some(Token::Sign('('))) => &[TABLES, POSTGRESQL, CALLED],
        (Some(Token::Sign('.')), _) => &[TABLES, POSTGRESQL],
        _ => &[TABLES],
    };
    lists.iter().flat_map(|list| list.split(' ')).find(matches)
}
