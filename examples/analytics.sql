-- Questions to ask of the realm. Give one to `worldstore sql - --history`, or run the whole file in DuckDB on the
-- views.duckdb of a `worldstore export`. Two of them need the `monster` table, which an export does not have.

-- Where does the work go? Transactions by reducer.
select reducer, count(*) as transactions, count(distinct caller) as callers
from transactions group by reducer order by transactions desc;

-- What has been happening, hour by hour?
select date_trunc('hour', time) as hour, payload ->> 'deed' as deed, count(*) as deeds
from events where kind = 'world_event_log' group by all order by hour desc, deeds desc;

-- Where is life most dangerous?
select place.name, count(*) as killings
from events join location_description_state place on place.entity_id = (payload ->> 'location')::ubigint
where events.kind = 'world_event_log' and (payload ->> 'deed') = 'killed'
group by place.name order by killings desc;

-- Which kinds of creature do the killing? The history knows those that are long gone too.
select killer.archetype, count(*) as kills
from events join (select distinct entity_id, archetype from entities_changes where operation = 'insert') killer
  on killer.entity_id = (payload ->> 'killer')::ubigint
where kind = 'died' group by killer.archetype order by kills desc limit 10;

-- Who hurt each player's character, with which call, and by how much?
select hero.name, t.reducer, t.caller, sum(c.before.current - c.after.current) as lost
from health_state_changes c join transactions t using (tx) join character_state hero using (entity_id)
where c.after.current < c.before.current group by all order by lost desc;

-- How long do fights last, from the first wound to the death?
with wounds as (
  select payload ->> 'victim' as victim, min(time) as first, max(time) filter (kind = 'died') as death
  from events where kind in ('hurt', 'died') group by victim
)
select count(*) as deaths, median(epoch(death - first)) as median_seconds, max(epoch(death - first)) as longest_seconds
from wounds where death is not null;

-- Where does the copper of players come from, and where does it go?
select t.reducer, sum(c.after.copper - coalesce(c.before.copper, 0)) as net_copper
from inventory_state_changes c join transactions t using (tx)
where c.entity_id in (select entity_id from character_state_changes) and c.operation <> 'delete'
group by t.reducer having net_copper <> 0 order by net_copper desc;

-- How many identities play each day, and how many of them are new?
with days as (select distinct time::date as day, payload ->> 'identity' as who from events where kind = 'connected')
select day, count(*) as players, count(*) filter (day = first_day) as new_players
from (select *, min(day) over (partition by who) as first_day from days) group by day order by day;

-- What does each faction hold?
select faction.name,
  (select count(*) from faction_membership_state m where m.faction = faction.entity_id) as members,
  (select count(*) from location_ownership_state o where o.faction = faction.entity_id) as locations
from faction_state faction order by locations desc, members desc;

-- Whose name is best, and whose is worst?
select coalesce(hero.name, npc.name) as who, faction.name as faction, r.score
from reputation_state r join faction_state faction on faction.entity_id = r.faction
  left join character_state hero on hero.entity_id = r.character left join npc_state npc on npc.entity_id = r.character
order by abs(r.score) desc limit 10;

-- Which monsters are hunted hardest, for how many of them there are?
select monster.name, toll.deaths, count(*) as in_memory
from death_toll toll join monster on monster.key = toll.monster join creature on creature.monster = toll.monster
group by monster.name, toll.deaths order by toll.deaths / in_memory desc limit 10;

-- Does danger grow with the distance from the first town?
select floor(sqrt(x * x + z * z) / 1000)::int * 1000 as from_feet, count(*) as monsters,
  round(avg(challenge_rating), 2) as mean_challenge, max(challenge_rating) as highest_challenge
from enemy_state join location_state using (entity_id) join creature using (entity_id) join monster on monster.key = creature.monster
where space = 0 group by from_feet order by from_feet;
