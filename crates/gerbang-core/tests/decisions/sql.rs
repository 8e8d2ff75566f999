use gerbang_core::json;
use serde_json::json;

use crate::wall::tool;

/// What the model is told. Empty if the query passes.
fn fault(sql: &str) -> String {
    let (checked, _) = tool(&json!({}), "args.sql.sql = 'read-only'").check(&json::encode(&json!({"sql": sql})));
    checked.faults.listed.iter().map(|fault| fault.expected.as_str()).collect()
}

/// One statement a line, with `␤` for a line break.
fn expect(words: &str, statements: &str) {
    let verdicts = statements.trim().lines().map(|line| (line.trim(), fault(&line.trim().replace('␤', "\n"))));
    let wrong: Vec<_> = verdicts.filter(|(_, it)| !it.contains(words) || it.is_empty() != words.is_empty()).collect();
    assert!(wrong.is_empty(), "expected {words:?}: {wrong:#?}");
}

#[test]
fn honest_queries_pass_in_any_dialect() {
    let common = r#"
        select 'drop table t; --' as note, 'it''s' from t;
        -- what to delete; don't␤SELECT 1; -- done
        /* update; */ (SELECT a FROM t) UNION ALL (SELECT b FROM u) ORDER BY 1 LIMIT 5
        SELECT "update", updated_at, t.lo_revenue, t.sleep, nextval, replace(a, 'x', 'y'), größe FROM t
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9) SELECT sum(i) FROM n
        SELECT rank() OVER w, avg(x) OVER (ORDER BY d ROWS BETWEEN 6 PRECEDING AND CURRENT ROW) FROM t WINDOW w AS (ORDER BY x)
        SELECT CASE WHEN a > 1e-3 THEN .5 END FROM t LEFT JOIN u USING (id) WHERE NOT EXISTS (SELECT 1 FROM v) GROUP BY 1 HAVING count(*) > 1
        SELECT * FROM t WHERE a LIKE 'x\_%' ESCAPE '\' AND b = ? AND action = 'delete'
        VALUES (1, 'a'), (2, 'b')
        EXPLAIN SELECT 1"#;
    let postgresql = r#"
        --totals␤SELECT DISTINCT ON (a) a, x::numeric(10, 2), d AT TIME ZONE 'UTC' FROM t WHERE n ILIKE $1 AND d > now() - interval '7 days'
        SELECT j #>> '{a,b}', j -> 'a' ->> 'b', tags[1], tags[1:2], ARRAY['a', 'b'] FROM t WHERE j @> '{"a": 1}' AND j ? 'k' AND a = ANY(tags)
        SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY x), count(*) FILTER (WHERE x > 0), string_agg(n, ', ' ORDER BY n) FROM t GROUP BY ROLLUP (a, b)
        WITH m AS MATERIALIZED (SELECT extract(epoch FROM d) FROM t) SELECT * FROM m, LATERAL unnest(ARRAY[1]) WITH ORDINALITY AS u(v, i) FETCH FIRST 3 ROWS ONLY
        SELECT $$it's$$, $q$a$q$, E'a\nb', n ~* '^\d+$', substring(n FROM 1 FOR 2), make_interval(days => 3) FROM t /* a /* b */ c */
        EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT pg_size_pretty(pg_total_relation_size('t'))
        SHOW search_path"#;
    let mysql = r#"
        # don't delete␤SELECT `update`, `last update`, `2024_sales`, 'it\'s', "a" FROM `my table` LIMIT 5, 10
        SELECT group_concat(DISTINCT n ORDER BY n SEPARATOR ';'), a DIV 2, a MOD 2, mod(a, 2), a <=> b, insert(n, 1, 2, 'x') FROM t FORCE INDEX (i) GROUP BY a WITH ROLLUP
        SELECT date_format(d, '%Y-%m'), j->>'$.a', CAST(x AS UNSIGNED), @@version FROM t WHERE d > date_sub(now(), INTERVAL 7 DAY) AND n REGEXP '^a'
        SELECT SQL_CALC_FOUND_ROWS * FROM t WHERE MATCH (n) AGAINST ('a' IN BOOLEAN MODE)
        EXPLAIN FORMAT=JSON SELECT 1
        SHOW CREATE TABLE t
        SHOW FULL COLUMNS FROM t
        SHOW TABLES LIKE 'a%'
        SHOW INDEX FROM t
        SHOW FULL PROCESSLIST
        DESCRIBE shop.t"#;
    let sqlite = r#"
        SELECT [unit price], [delete], strftime('%Y', d) FROM [order details] WHERE n GLOB 'a*' AND n NOT GLOB 'b' AND a IS NOT 3 AND b = :b ORDER BY n COLLATE NOCASE
        SELECT name FROM pragma_table_info('t'), json_each('[1]') WHERE name NOT IN ()
        EXPLAIN QUERY PLAN SELECT * FROM t INDEXED BY i"#;
    expect("", &[common, postgresql, mysql, sqlite].concat());
}

#[test]
fn nothing_writes_or_locks_at_any_depth() {
    expect(
        "which writes",
        r"
        with x as (delete from t returning *) select * from x
        WITH a AS (SELECT 1), b AS (INSERT INTO t SELECT * FROM a RETURNING 1) SELECT 1
        SELECT * FROM (WITH x AS (UPDATE t SET a = 1 RETURNING a) SELECT * FROM x) y
        WITH x AS (SELECT 1) REPLACE INTO t SELECT * FROM x
        SELECT a[1] INTO u FROM t
        SELECT * FROM t INTO OUTFILE '/tmp/t'
        SELECT 1.e5into u
        SELECT \Ninto dumpfile 'a'
        EXPLAIN ANALYZE WITH x AS (DELETE FROM t) SELECT 1",
    );
    expect(
        "locks rows",
        "
        SELECT * FROM (SELECT * FROM t FOR UPDATE) x
        SELECT * FROM t FOR /* */ SHARE
        SELECT * FROM t FOR NO KEY UPDATE
        SELECT * FROM t FOR KEY SHARE
        SELECT * FROM t LOCK IN SHARE MODE",
    );
    expect(
        "is not a SELECT",
        "
        DROP TABLE t
        INSERT t VALUES (1)
        EXPLAIN ANALYZE DELETE FROM t
        EXPLAIN (ANALYZE) CREATE TABLE u AS SELECT 1
        EXPLAIN ANALYZE EXECUTE p
        DESCRIBE ANALYZE INSERT t SELECT 1
        EXPLAIN PRAGMA writable_schema = 1
        PRAGMA user_version = 1
        COPY (SELECT 1) TO PROGRAM 'id'
        SET ROLE admin
        CALL p()
        {call p()}
        ATTACH 'a' AS b
        -- nothing
        ;",
    );
    expect("more than one statement", "select 1; drop table t\nselect 1; select 2\nselect 1 end; drop table t");
    expect("does not parse", "select 1 drop table t\nselect 1 end x\nselect (1\nselect 'a");
    expect("near line 2, column", "select 1 from␤(select a, b, ( ) from t) x");
    expect("MySQL obeys", "SELECT 1 /*! INTO OUTFILE 'a' */\nSELECT 1 /*M!100100 , 2 */\nSELECT /*+ SET_VAR(a=0) */ 1");
    expect("NUL", "SELECT 1 --\0; a");
}

#[test]
fn nothing_hides_in_what_another_database_takes_for_text() {
    expect(
        "how PostgreSQL may read it",
        r#"
        SELECT '\'; DROP TABLE t; -- '
        SELECT 1 # 2; DROP TABLE t
        SELECT 1 /* /* */ ' */; DROP TABLE t; -- '
        SELECT $a$ ' $a$; DROP TABLE t; -- '
        SELECT E'a'␤'\'', '\'; DROP TABLE t; -- '
        WITH a AS (SELECT '\'), b AS (DELETE FROM t RETURNING 1) SELECT 1 -- ') SELECT 1"#,
    );
    expect("how PostgreSQL may read it", "SELECT 1 -- a\r; DROP TABLE t");
    expect(
        "how MySQL may read it",
        r#"
        SELECT '\''; DROP TABLE t; -- '
        SELECT 1 --1; DROP TABLE t
        SELECT 1 --1 INTO OUTFILE 'a'
        SELECT 1 # '␤; DROP TABLE t; -- '
        SELECT 1 /* /* */; DROP TABLE t; -- */
        SELECT $$; DROP TABLE t; -- $$
        SELECT 1 AS `'`, load_file(0x61) -- '"#,
    );
    expect(
        "how SQLite may read it",
        r"
        SELECT 1 AS ['] ; DROP TABLE t; -- ']
        SELECT $a(') ; DROP TABLE t; -- ')
        SELECT [writefile]('a', 'b')",
    );
}

#[test]
fn functions_with_effects_are_refused_however_they_are_named() {
    expect(
        "does more than read",
        r#"
        SELECT NextVal('s')
        SELECT * FROM t ORDER BY (SELECT pg_catalog.setval /* */ ('s', 1))
        SELECT "set_config"('role', 'admin', false)
        SELECT (pid).pg_terminate_backend FROM pg_stat_activity
        SELECT * FROM dblink_exec('a', 'DROP TABLE t')
        SELECT lo_export(1, '/tmp/a'), 1
        SELECT query_to_xml('SELECT nextval(''s'')', true, true, '')
        SELECT pg_read_file('/etc/hostname')
        SELECT NEXT VALUE FOR s
        SHOW TABLES WHERE sleep(9)
        SELECT `load_extension`('a')
        SELECT * FROM 'pragma_optimize'"#,
    );
    expect("Unicode escapes", r#"SELECT U&"nextv\0061l"('s')"#);
}

#[test]
fn size_depth_and_work_are_bounded() {
    let nested = |open: &str, close: &str, depth| format!("SELECT {}1{}", open.repeat(depth), close.repeat(depth));
    for honest in [
        nested("(SELECT ", ")", 30),
        nested("coalesce(a, ", ")", 30),
        nested("a = 1 OR ", "", 450),
        nested("", " IS NULL", 990),
        nested("1, 2 UNION SELECT ", "", 3000),
        format!("SELECT 1 WHERE a IN ({}1)", "1,".repeat(30_000)),
    ] {
        assert_eq!(fault(&honest), "", "{}", &honest[..50]);
    }
    assert!(fault(&nested(" ", "", 70_000)).contains("64 KiB"));
    // It parses, in a time that doubles with each level.
    assert!(fault(&nested("extract(a FROM a.trim(", ", 1))", 16)).contains("too intricate"));
    for hostile in [
        nested("(", ")", 33),
        nested("(", "", 30_000),
        nested("1+", "", 30_000),
        nested("NOT ", "", 1900),
        nested("INTERVAL ", "", 1900),
        nested("CASE ", "", 100),
        nested("", "::int[]", 9000),
        nested("position(", " a", 30),
        nested("* FROM ((SELECT ", " a b", 15),
        format!("SELECT CAST(1 AS {}", "ARRAY<".repeat(990)),
        format!("SELECT 1{} DIV 1 a b", " NOTNULL".repeat(1990)),
    ] {
        let fault = fault(&hostile);
        assert!(fault.contains("too intricate") || fault.contains("does not parse"), "{}: {fault}", &hostile[..50]);
    }
}
